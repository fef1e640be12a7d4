#include "model/changes.h"

#include <cmath>
#include <set>

namespace gpuwitness {
namespace {

using enum Field;

constexpr double kClockStep = 100;  // MHz

// These follow the load from second to second.
bool is_noisy(Field field) {
  return field == kPower || field == kModulePower || in_group(field, kTemperature, kFan) ||
         in_group(field, kUtilization, kMemoryFree) || field == kPerformanceState || field == kPcieGeneration ||
         field == kProcessCount || field == kEccCorrected || field == kEccCorrectedLifetime;
}

Reading::Value without_idle(Reading::Value value) {
  if (auto* reasons = std::get_if<std::vector<std::string>>(&value)) std::erase(*reasons, "gpu_idle");
  return value;
}

bool differs(Field field, const Reading& from, const Reading& to) {
  if (is_extra(field) || field == kGraphicsClock) return false;  // the SM clock moves with it
  if (from.state != to.state) return true;
  if (!from.is_observed() || from.value == to.value || is_noisy(field)) return false;
  if (field == kThrottleReasons) return without_idle(from.value) != without_idle(to.value);
  const auto* before = std::get_if<double>(&from.value);
  const auto* after = std::get_if<double>(&to.value);
  const bool is_clock = (field == kSmClock || field == kMemoryClock) && before != nullptr && after != nullptr;
  return !is_clock || std::abs(*before - *after) >= kClockStep;
}

}  // namespace

void compare_readings(const Pci& pci, const Readings& from, Time from_at, const Readings& to, Time to_at,
                      std::vector<Change>& changes) {
  const auto value = [](const Reading& one) { return one.is_observed() ? std::optional(one.value) : std::nullopt; };
  const auto time = [](const Reading& one, Time otherwise) {
    return one.is_observed() && one.at != Time() ? one.at : otherwise;
  };
  for (const Field field : kAllFields) {
    if (!differs(field, from[field], to[field])) continue;
    changes.push_back({pci, std::string(name(field)), value(from[field]), value(to[field]), from[field].state,
                       to[field].state, time(from[field], from_at), time(to[field], to_at)});
  }
}

std::vector<Change> compare(const Snapshot& from, const Snapshot& to) {
  std::set<Pci> addresses;
  for (const Snapshot* snapshot : {&from, &to}) {
    for (const GpuSnapshot& gpu : snapshot->gpus) addresses.insert(gpu.pci);
  }
  std::vector<Change> changes;
  for (const Pci& pci : addresses) {
    const auto note = [&](const char* what, std::string_view was, std::string_view is) {
      if (was == is) return;
      changes.push_back({.pci = pci,
                         .reading = what,
                         .from = std::string(was),
                         .to = std::string(is),
                         .from_at = from.at,
                         .to_at = to.at});
    };
    const GpuSnapshot* before = from.gpu_at(pci);
    const GpuSnapshot* after = to.gpu_at(pci);
    note("answer", before != nullptr ? name(before->probe_status) : "absent",
         after != nullptr ? name(after->probe_status) : "absent");
    if (before == nullptr || after == nullptr) continue;
    if (!before->uuid.empty() && !after->uuid.empty()) note("uuid", before->uuid, after->uuid);
    if (before->responded() == after->responded()) {
      compare_readings(pci, before->readings, from.at, after->readings, to.at, changes);
    }
  }
  return changes;
}

}  // namespace gpuwitness
