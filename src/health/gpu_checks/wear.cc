#include "health/gpu_checks/wear.h"

#include <algorithm>

#include "base/text.h"
#include "health/condition.h"

namespace gpuwitness::health {
namespace {

constexpr size_t kMaxCards = 256;
constexpr size_t kMaxPlaces = 32;
constexpr int kStepsPerWindow = 24;

constexpr std::string_view kWhat[] = {"memory rows were remapped", "memory errors were corrected",
                                      "PCIe packets were sent again", "failures took it out of service",
                                      "different jobs had application errors on it"};
static_assert(std::size(kWhat) == names_of(Wear{}).size());

DeviceRecord& record_of(State& state, const std::string& uuid) {
  const auto found = std::ranges::find(state.devices, uuid, &DeviceRecord::uuid);
  if (found != state.devices.end()) return *found;
  keep_last(state.devices, kMaxCards - 1);
  return state.devices.emplace_back(DeviceRecord{{.uuid = uuid}});
}

// Steps beyond the limit change no verdict, and every commit would write them.
size_t most_steps(const catalog::WearLimit& limit) {
  return static_cast<size_t>(std::clamp(limit.count, 32.0, 10000.0));
}

// Rises that come close together share a step, so a counter that never rests takes little room.
void add_step(Tally& tally, Tally::Step step, const catalog::WearLimit& limit) {
  if (!step.by.empty()) std::erase_if(tally.steps, [&](const Tally::Step& one) { return one.by == step.by; });
  if (step.by.empty() && !tally.steps.empty() &&
      std::chrono::abs(step.at - tally.steps.back().at) < limit.within / kStepsPerWindow) {
    tally.steps.back().count += step.count;
    return;
  }
  tally.steps.push_back(std::move(step));
  keep_last(tally.steps, most_steps(limit));
}

const catalog::WearLimit& limit_of(const Context& context, Wear sign) {
  return context.settings.policy.wear[static_cast<size_t>(sign)];
}

void count_once(Context& context, const std::string& uuid, Wear sign, Time at, const std::string& by) {
  add_step(record_of(context.state, uuid).tallies[sign], {at, 1, by}, limit_of(context, sign));
}

// Nothing for a sign that is no counter.
std::optional<Field> counter_of(Wear sign) {
  constexpr Field kCounters[] = {Field::kRemappedCorrectable, Field::kEccCorrectedLifetime, Field::kPcieReplays};
  return sign < Wear::kFailures ? std::optional(kCounters[static_cast<size_t>(sign)]) : std::nullopt;
}

std::optional<double> count_of(Wear sign, const Readings& readings) {
  const auto field = counter_of(sign);
  const auto count = field ? readings.number(*field) : std::nullopt;
  if (sign != Wear::kRemappedRows || !count) return count;
  const auto others = readings.number(Field::kRemappedUncorrectable);
  return others ? std::optional(*count + *others) : std::nullopt;
}

Verdict judge(Context& context, const Slot& slot, Wear sign, Tally& tally) {
  const catalog::WearLimit& limit = limit_of(context, sign);
  if (limit.count == 0) return Verdict::clear(ClosedBy::kOperator);
  const auto count = count_of(sign, slot.live.readings);
  if (counter_of(sign) && !count) return Verdict::no_evidence();
  // What a card had before it was first seen says nothing of how fast it came.
  if (count && tally.last && count > tally.last) add_step(tally, {context.now.wall, *count - *tally.last}, limit);
  tally.last = count;
  std::erase_if(tally.steps, [&](const Tally::Step& one) { return context.now.wall - one.at > limit.within; });
  double sum = 0;
  for (const Tally::Step& one : tally.steps) sum += one.count;
  if (sum <= limit.count / 2) return Verdict::clear();
  const auto is_failure = [&](const Incident& one) {
    return is_about(one, slot) && one.severity == Health::kUnhealthy;
  };
  if (sum < limit.count || std::ranges::any_of(context.state.open, is_failure)) return Verdict::no_evidence();
  return Verdict::fault({
      .action = Action::kInspectHardware,
      .summary = "The card shows signs of wear",
      .evidence =
          fmt::format("{}{} {} within {}; the limit is {}", tally.steps.size() < most_steps(limit) ? "" : "at least ",
                      sum, kWhat[static_cast<size_t>(sign)], format_duration(limit.within), limit.count),
      .remedy = "It still works. Keep long jobs off it, and have it inspected; gpuwitness bundle packs the evidence.",
      .closes_when = "the count is down to half of the limit, or an operator runs set-healthy",
  });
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

void judge_wear(Context& context) {
  for (const Slot& slot : context.state.slots) {
    if (slot.uuid.empty() || !slot.live.answered_at || !slot.this_boot.card_confirmed) continue;
    DeviceRecord& card = record_of(context.state, slot.uuid);
    card.model = slot.model;
    card.serial = slot.serial;
    if (card.places.empty() || card.places.back().pci != slot.pci) card.places.push_back({slot.pci, context.now.wall});
    keep_last(card.places, kMaxPlaces);
    for (size_t i = 0; i < names_of(Wear{}).size(); ++i) {
      const auto sign = static_cast<Wear>(i);
      apply_verdict(context, Kind::kWear, slot.pci, name(sign), judge(context, slot, sign, card.tallies[sign]));
    }
  }
}

void note_failure(Context& context, const OpenIncident& incident) {
  const Slot* slot = gpu_of(context.state, incident);
  const auto counts = [&](const OpenIncident& one) {
    return is_about(one, *slot) && one.severity == Health::kUnhealthy && !one.drill && !one.only_alerts;
  };
  // One failure often opens several incidents.
  if (slot == nullptr || incident.uuid.empty() || !counts(incident) ||
      std::ranges::count_if(context.state.open, counts) > 1)
    return;
  count_once(context, incident.uuid, Wear::kFailures, incident.opened, incident.id);
}

void note_application_error(Context& context, const KernelEvent& event) {
  // Xid 45 follows every Ctrl-C, and 43 every fault that a program has been told of.
  if (event.kind != Kind::kXid || event.injected || event.backlog || event.code == 45 || event.code == 43) return;
  const Slot* slot = find_slot(context.state, event.pci);
  const std::string job = slot != nullptr && !slot->uuid.empty() ? job_of(*slot, event) : "";
  if (!job.empty()) count_once(context, slot->uuid, Wear::kApplicationJobs, event.at.wall, job);
}

void accept_wear(State& state, const Incident& incident) {
  const auto sign = incident.kind == Kind::kWear ? from_name<Wear>(incident.subject) : std::nullopt;
  if (sign && !incident.uuid.empty()) record_of(state, incident.uuid).tallies[*sign].steps.clear();
}

}  // namespace gpuwitness::health
