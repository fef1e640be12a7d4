#include "model/changes.h"

#include <cmath>
#include <set>

namespace gpuwitness {
namespace {

constexpr double kClockStepMhz = 100;

// "Idle" comes and goes with the load, unlike the other throttle reasons.
Reading::Value without_idle(Reading::Value value) {
  const auto is_idle = [](const std::string& name) { return parse_throttle_reason(name) == ThrottleReason::kIdle; };
  if (auto* reasons = std::get_if<std::vector<std::string>>(&value)) std::erase_if(*reasons, is_idle);
  return value;
}

bool is_small_clock_step(const Reading::Value& from, const Reading::Value& to) {
  const auto* before = std::get_if<double>(&from);
  const auto* after = std::get_if<double>(&to);
  return before != nullptr && after != nullptr && std::abs(*before - *after) < kClockStepMhz;
}

bool is_change(Field field, const Reading& from, const Reading& to) {
  using enum FieldInfo::ChangePolicy;
  const FieldInfo::ChangePolicy policy = field_info(field).change_policy;
  if (policy == kIgnored) return false;
  if (from.state != to.state) return true;
  if (policy == kNoisy || !from.is_observed() || from.value == to.value) return false;
  if (policy == kClockSteps) return !is_small_clock_step(from.value, to.value);
  if (field == Field::kThrottleReasons) return without_idle(from.value) != without_idle(to.value);
  return true;
}

std::optional<Reading::Value> observed_value(const Reading& reading) {
  return reading.is_observed() ? std::optional(reading.value) : std::nullopt;
}

Time observed_at(const Reading& reading, Time fallback) {
  return reading.is_observed() && reading.at != Time() ? reading.at : fallback;
}

std::string_view probe_status_name(const GpuSnapshot* gpu) {
  return gpu != nullptr ? name(gpu->probe_status) : "absent";
}

void compare_gpu(const Pci& pci, const Snapshot& from, const Snapshot& to, std::vector<Change>& changes) {
  const auto compare_text = [&](const char* reading, std::string_view old_text, std::string_view new_text) {
    if (old_text == new_text) return;
    changes.push_back({.pci = pci,
                       .reading = reading,
                       .from = std::string(old_text),
                       .to = std::string(new_text),
                       .from_at = from.at,
                       .to_at = to.at});
  };
  const GpuSnapshot* before = from.gpu_at(pci);
  const GpuSnapshot* after = to.gpu_at(pci);
  compare_text("answer", probe_status_name(before), probe_status_name(after));
  if (before == nullptr || after == nullptr) return;
  if (!before->uuid.empty() && !after->uuid.empty()) compare_text("uuid", before->uuid, after->uuid);
  // A GPU that falls silent or comes back is one change, and not one for each reading.
  if (before->responded() != after->responded()) return;
  compare_readings(pci, before->readings, from.at, after->readings, to.at, changes);
}

}  // namespace

void compare_readings(const Pci& pci, const Readings& from, Time from_at, const Readings& to, Time to_at,
                      std::vector<Change>& changes) {
  for (const Field field : kAllFields) {
    if (!is_change(field, from[field], to[field])) continue;
    changes.push_back({.pci = pci,
                       .reading = std::string(name(field)),
                       .from = observed_value(from[field]),
                       .to = observed_value(to[field]),
                       .from_state = from[field].state,
                       .to_state = to[field].state,
                       .from_at = observed_at(from[field], from_at),
                       .to_at = observed_at(to[field], to_at)});
  }
}

std::vector<Change> compare(const Snapshot& from, const Snapshot& to) {
  std::set<Pci> addresses;
  for (const GpuSnapshot& gpu : from.gpus) addresses.insert(gpu.pci);
  for (const GpuSnapshot& gpu : to.gpus) addresses.insert(gpu.pci);
  std::vector<Change> changes;
  for (const Pci& pci : addresses) compare_gpu(pci, from, to, changes);
  return changes;
}

}  // namespace gpuwitness
