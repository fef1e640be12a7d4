#include "health/gpu_checks/wear.h"

#include <algorithm>

#include "base/text.h"
#include "health/condition.h"

namespace gpuwitness::health {
namespace {

constexpr size_t kMaxDevices = 256;
constexpr size_t kMaxPlaces = 32;
constexpr int kStepsPerWindow = 24;

struct WearSign {
  Wear sign;
  std::string_view what;        // follows a count, in the evidence
  std::vector<Field> counters;  // their sum is the count. Empty where it is events that are counted
};

const std::vector<WearSign>& wear_signs() {
  static const std::vector<WearSign> kSigns = {
      {Wear::kRemappedRows, "memory rows were remapped", {Field::kRemappedCorrectable, Field::kRemappedUncorrectable}},
      {Wear::kCorrectedEcc, "memory errors were corrected", {Field::kEccCorrectedLifetime}},
      {Wear::kPcieReplays, "PCIe packets were sent again", {Field::kPcieReplays}},
      {Wear::kFailures, "failures took it out of service", {}},
      {Wear::kApplicationJobs, "different jobs had application errors on it", {}},
  };
  return kSigns;
}

DeviceRecord& record_of(State& state, const std::string& uuid) {
  const auto found = std::ranges::find(state.devices, uuid, &DeviceRecord::uuid);
  if (found != state.devices.end()) return *found;
  keep_last(state.devices, kMaxDevices - 1);
  return state.devices.emplace_back(DeviceRecord{{.uuid = uuid}});
}

const catalog::WearLimit& limit_of(const Context& context, Wear sign) {
  return context.settings.policy.wear[static_cast<size_t>(sign)];
}

// Steps beyond the limit change no verdict, and every commit would write them.
size_t max_steps(const catalog::WearLimit& limit) {
  return static_cast<size_t>(std::clamp(limit.count, 32.0, 10000.0));
}

// For an event. `by` is its job or incident, which counts once however many events it has.
void count_once(Context& context, const std::string& uuid, Wear sign, Time at, const std::string& by) {
  Tally& tally = record_of(context.state, uuid).tallies[sign];
  std::erase_if(tally.steps, [&](const Tally::Step& step) { return step.by == by; });
  tally.steps.push_back({at, 1, by});
  keep_last(tally.steps, max_steps(limit_of(context, sign)));
}

// For a counter. What it had before it was first read says nothing about how fast that came.
void count_rise(Tally& tally, double count, Time now, const catalog::WearLimit& limit) {
  const double rise = count - tally.last.value_or(count);
  tally.last = count;
  if (rise <= 0) return;
  // Rises that come close together share a step, so a counter that never rests takes little room.
  if (!tally.steps.empty() && std::chrono::abs(now - tally.steps.back().at) < limit.within / kStepsPerWindow) {
    tally.steps.back().count += rise;
    return;
  }
  tally.steps.push_back({now, rise});
  keep_last(tally.steps, max_steps(limit));
}

// Nothing if any of them is not read.
std::optional<double> sum_of(const std::vector<Field>& counters, const Readings& readings) {
  double sum = 0;
  for (const Field counter : counters) {
    const auto count = readings.number(counter);
    if (!count) return std::nullopt;
    sum += *count;
  }
  return sum;
}

Verdict judge_tally(const Context& context, const Slot& slot, const WearSign& sign, const Tally& tally) {
  const catalog::WearLimit& limit = limit_of(context, sign.sign);
  double sum = 0;
  for (const Tally::Step& step : tally.steps) sum += step.count;
  if (sum <= limit.count / 2) return Verdict::clear();
  // An early warning says nothing new about a GPU that has failed.
  const bool has_failed = std::ranges::any_of(context.state.open, [&](const Incident& incident) {
    return is_about(incident, slot) && incident.severity == Health::kUnhealthy;
  });
  if (sum < limit.count || has_failed) return Verdict::no_evidence();
  const bool is_exact = tally.steps.size() < max_steps(limit);
  return Verdict::fault({
      .reason = "wear",
      .action = Action::kInspectHardware,
      .evidence = fmt::format("{}{} {} within {}; the limit is {}", is_exact ? "" : "at least ", sum, sign.what,
                              format_duration(limit.within), limit.count),
  });
}

Verdict update_and_judge(const Context& context, const Slot& slot, const WearSign& sign, Tally& tally) {
  const catalog::WearLimit& limit = limit_of(context, sign.sign);
  if (limit.count == 0) return Verdict::clear(ClosedBy::kOperator);
  if (!sign.counters.empty()) {
    const auto count = sum_of(sign.counters, slot.live.readings);
    if (!count) return Verdict::no_evidence();
    count_rise(tally, *count, context.now.wall, limit);
  }
  std::erase_if(tally.steps, [&](const Tally::Step& step) { return context.now.wall - step.at > limit.within; });
  return judge_tally(context, slot, sign, tally);
}

// By the scheduler's word where there is one. A program that is started again is the same job.
std::string job_of(const Slot& slot, const KernelEvent& event) {
  const auto process = std::ranges::find(slot.live.processes, event.pid, &Process::pid);
  if (process != slot.live.processes.end() && !process->job.empty()) return Workload::of_job(process->job).owner_name();
  const auto& workloads = slot.this_boot.workloads;
  if (workloads.size() == 1) return workloads[0].owner.empty() ? workloads[0].name() : workloads[0].owner_name();
  return event.process;
}

}  // namespace

void check_wear(Context& context) {
  for (const Slot& slot : context.state.slots) {
    if (slot.uuid.empty() || !slot.live.answered_at || slot.this_boot.identity != Identity::kConfirmed) continue;
    DeviceRecord& device = record_of(context.state, slot.uuid);
    device.model = slot.model;
    device.serial = slot.serial;
    if (device.places.empty() || device.places.back().pci != slot.pci)
      device.places.push_back({slot.pci, context.now.wall});
    keep_last(device.places, kMaxPlaces);
    for (const WearSign& sign : wear_signs()) {
      const Verdict verdict = update_and_judge(context, slot, sign, device.tallies[sign.sign]);
      apply_verdict(context, {Kind::kWear, slot.pci, std::string(name(sign.sign))}, verdict);
    }
  }
}

void count_failure(Context& context, const OpenIncident& incident) {
  const Slot* slot = gpu_of(context.state, incident);
  if (slot == nullptr || incident.uuid.empty()) return;
  const auto is_failure = [&](const OpenIncident& open) {
    return is_about(open, *slot) && open.severity == Health::kUnhealthy && !open.drill &&
           open.grounds != Grounds::kAlertOnly;
  };
  // One failure often opens several incidents, and only the first counts.
  if (is_failure(incident) && std::ranges::count_if(context.state.open, is_failure) == 1)
    count_once(context, incident.uuid, Wear::kFailures, incident.opened, incident.id);
}

void count_application_error(Context& context, const KernelEvent& event) {
  // Xid 45 follows every Ctrl-C, and 43 every fault that a program has been told of.
  if (event.kind != Kind::kXid || event.injected || event.backlog || event.code == 45 || event.code == 43) return;
  const Slot* slot = find_slot(context.state, event.pci);
  if (slot == nullptr || slot->uuid.empty()) return;
  const std::string job = job_of(*slot, event);
  if (!job.empty()) count_once(context, slot->uuid, Wear::kApplicationJobs, event.at.wall, job);
}

void accept_wear(State& state, const Incident& incident) {
  const auto sign = incident.kind == Kind::kWear ? from_name<Wear>(incident.subject) : std::nullopt;
  if (sign && !incident.uuid.empty()) record_of(state, incident.uuid).tallies[*sign].steps.clear();
}

}  // namespace gpuwitness::health
