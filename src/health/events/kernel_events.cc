#include "health/events/kernel_events.h"

#include <algorithm>

#include "base/text.h"
#include "health/events/escalation.h"
#include "health/events/good_news.h"
#include "health/events/raising.h"
#include "health/events/refusals.h"
#include "health/gpu_checks/wear.h"

namespace gpuwitness::health {
namespace {

constexpr Duration kInjectedDrillLength = 2h;
// Past this many, new codes and addresses share one counter for each kind.
constexpr size_t kMaxCounters = 2048;
// In a storm, the history gets this many events from each batch, and the first of each code and address.
constexpr size_t kMaxRecordsAtOnce = 64;

void count_and_record(Context& context, const KernelEvent& event, EventClass event_class) {
  bool is_first = false;
  if (!event.injected) {
    auto& counts = context.state.event_counts;
    EventKey key{event.kind, event.code, event.pci};
    if (counts.size() >= kMaxCounters && !counts.contains(key)) key = {event.kind};
    uint64_t& count = counts[key];
    is_first = count == 0;
    count += event.times;
  }
  if (!is_first && context.changes.events.size() >= kMaxRecordsAtOnce) return;
  context.changes.events.push_back({event.at.wall, event.kind, event.code, event.pci, event_class, event.process,
                                    event.pid, event.injected, event.line});
}

// Whether an incident that has closed in this boot already had this line, from another copy of the log.
bool is_settled(const State& state, const KernelEvent& event) {
  if (!event.reread) return false;
  const auto settled =
      state.settled.find({event.kind, event.code, event.demands_node_reboot() ? std::nullopt : event.pci});
  if (settled == state.settled.end()) return false;
  const SettledLine& last = settled->second;
  if (event.kernel_time_us && last.kernel_time_us > 0) return *event.kernel_time_us <= last.kernel_time_us;
  return event.at.wall <= last.at;
}

// After any GPU's fault, the driver floods the log with failed assertions that name no GPU. Gives that fault's
// incident, or null if the event is something else or there is no such fault.
OpenIncident* find_fault_behind_assertion(State& state, const KernelEvent& event) {
  const bool is_assertion = event.symptom == Symptom::kResetRequiredAssert || event.symptom == Symptom::kGpuLostAssert;
  if (!is_assertion || event.injected) return nullptr;
  const auto found = std::ranges::find_if(state.open, [&](const OpenIncident& incident) {
    return incident.closing == Closing::kFatal && names_a_gpu(incident.kind) && incident.boot == state.boot &&
           !incident.may_be_repaired() && incident.grounds == Grounds::kSufficient;
  });
  return found == state.open.end() ? nullptr : &*found;
}

// The GPUs whose link runs through the port that a PCIe error names.
std::vector<Pci> gpus_behind_port(const State& state, const KernelEvent& event) {
  std::vector<Pci> gpus;
  if (event.kind != Kind::kPcieError) return gpus;
  for (const Slot& slot : state.slots) {
    if (!slot.is_retired() && std::ranges::count(slot.bridges, event.pci) > 0) gpus.push_back(slot.pci);
  }
  return gpus;
}

// For an event that was judged a warning or worse.
void raise_incidents(Context& context, const KernelEvent& event, catalog::Judgement judgement) {
  if (OpenIncident* fault = find_fault_behind_assertion(context.state, event))
    return add_follow_up_line(*fault, event.line);
  if (can_defer_refusal(context.state, event)) return defer_refusal(context, event);

  const Duration drill_ends = event.injected ? event.at.uptime + kInjectedDrillLength : 0ms;
  const std::vector<Pci> gpus = gpus_behind_port(context.state, event);
  if (gpus.empty()) raise_incident(context, event, judgement, drill_ends);
  for (const Pci& gpu : gpus) {
    KernelEvent event_of_gpu = event;
    event_of_gpu.pci = gpu;
    event_of_gpu.origin = stable_hash(gpu.text(), event.origin);
    raise_incident(context, event_of_gpu, judgement, drill_ends);
  }
}

// A line of an earlier boot opens nothing. It only adds to the history, and to the count of boots with that fault.
void apply_earlier_fault(Context& context, const KernelEvent& event) {
  catalog::RepeatWindows no_repeats;
  const EventClass event_class = catalog::judge(event, context.settings.policy, no_repeats).event_class;
  count_and_record(context, event, event_class);
  if (event_class == EventClass::kFatal) remember_fault(context, event, uuid_of(context.state, event));
}

void apply_fault(Context& context, const KernelEvent& event) {
  if (Slot* slot = event.uuid.empty() ? nullptr : find_slot(context.state, event.pci))
    slot->this_boot.logged_uuid = event.uuid;
  const catalog::Judgement judgement = catalog::judge(event, context.settings.policy, context.state.repeats);
  count_and_record(context, event, judgement.event_class);
  explain_decision(context, [&] {
    return fmt::format("{} is of class {}, with the action {}: {}", title(event.kind, event.code),
                       name(judgement.event_class), name(judgement.action), event.line);
  });
  if (event.recovery_to == kRecoveryNone) {
    apply_withdrawn_demand(context, event);
  } else if (judgement.event_class == EventClass::kApplication) {
    count_application_error(context, event);
  } else if (judgement.event_class >= EventClass::kWarning) {
    raise_incidents(context, event, judgement);
  }
}

}  // namespace

void apply_event(Context& context, const KernelEvent& event) {
  if (event.only_if_gpu && find_slot(context.state, event.pci) == nullptr) return;
  if (!event.earlier_boot.empty()) {
    if (event.role == KernelEvent::Role::kFault) apply_earlier_fault(context, event);
    return;
  }
  if (is_settled(context.state, event)) {
    explain_decision(context, [&] { return "this line belongs to an incident that has closed: " + event.line; });
    return;
  }
  switch (event.role) {
    case KernelEvent::Role::kFault:
      return apply_fault(context, event);
    case KernelEvent::Role::kAllClear:
      return apply_all_clear(context, event);
    case KernelEvent::Role::kDriverLoaded:
      return apply_driver_load(context, event);
  }
}

}  // namespace gpuwitness::health
