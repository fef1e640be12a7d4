#include "health/events/kernel_events.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "health/events/closing.h"
#include "health/events/escalation.h"
#include "health/events/fabric.h"
#include "health/gpu_checks/wear.h"

namespace gpuwitness::health {
namespace {

constexpr Duration kInjectedDrillLength = 2h;
constexpr size_t kLinesKept = 8;
// Past these, new codes and addresses are lumped together by kind: nonsense in a log must not exhaust memory.
constexpr size_t kMaxIncidents = 512;
constexpr size_t kMaxCounters = 2048;
constexpr size_t kMaxRecordsAtOnce = 64;

void record(Context& context, const KernelEvent& event, EventClass event_class) {
  bool first = false;
  if (!event.injected) {
    auto& counts = context.state.event_counts;
    EventKey key{event.kind, event.code, event.pci};
    if (counts.size() >= kMaxCounters && !counts.contains(key)) key = {event.kind};
    uint64_t& count = counts[key];
    first = count == 0;
    count += event.times;
  }
  if (!first && context.changes.events.size() >= kMaxRecordsAtOnce) return;
  context.changes.events.push_back({event.at.wall, event.kind, event.code, event.pci, event_class, event.process,
                                    event.pid, event.injected, event.line});
}

// The card that an event is about: by the driver's word if there is one in this boot, else by the log's, else by
// memory.
std::string card_of(const State& state, const KernelEvent& event) {
  const Slot* slot = names_a_gpu(event.kind) ? find_slot(state, event.pci) : nullptr;
  if (slot == nullptr) return event.uuid;
  const bool of_this_boot = event.earlier_boot.empty();
  if (of_this_boot && slot->this_boot.card_confirmed) return slot->uuid;
  if (!event.uuid.empty()) return event.uuid;
  return of_this_boot && !slot->this_boot.logged_uuid.empty() ? slot->this_boot.logged_uuid : slot->uuid;
}

// Every GPU that the log finds fault with gets a slot, and so a health series, even if nothing else knows it.
void ensure_slot(State& state, const KernelEvent& event, const Pci& pci) {
  const bool is_new = find_slot(state, pci) == nullptr;
  Slot& slot = slot_at(state, pci);
  if (slot.retired && event.injected) return;  // a drill must not undo the operator's word on a missing GPU
  if (is_new || slot.retired) slot.log_only = true;
  if (slot.uuid.empty()) slot.uuid = event.uuid;
  slot.retired.reset();
  if (!event.injected) slot.this_boot.seen = true;
}

// The incident that this event is only an echo of.
OpenIncident* find_cause(State& state, const KernelEvent& event, EventClass event_class) {
  const bool is_demand = event.is_recovery_change() && !event.demands_node_reboot();
  if (!event.pci || event_class != EventClass::kFatal || (!is_demand && event.kind != Kind::kFellOffBus))
    return nullptr;
  const auto cause = std::ranges::find_if(state.open, [&](const OpenIncident& incident) {
    const bool can_cause = is_demand ? names_a_gpu(incident.kind) && incident.code != kRecoveryXid
                                     : incident.kind == Kind::kXid && (incident.code == 79 || incident.code == 110);
    return can_cause && incident.pci == event.pci && incident.drill == event.injected &&
           incident.severity == Health::kUnhealthy && incident.boot == state.boot && !incident.repair;
  });
  return cause == state.open.end() ? nullptr : &*cause;
}

OpenIncident* find_same(State& state, const EventKey& key, const KernelEvent& event, EventClass event_class) {
  const auto same = std::ranges::find_if(state.open, [&](const OpenIncident& incident) {
    if (incident.code != key.code || incident.pci != key.pci || incident.kind != key.kind) return false;
    // The card that sat here may be in another slot now, and its incident must go there.
    if (incident.boot != state.boot && !incident.uuid.empty() && incident.uuid != card_of(state, event)) return false;
    // A mere warning neither undoes the repair of a fatal incident nor vanishes with it.
    const bool repaired = incident.repair && event_class != EventClass::kFatal;
    return incident.drill == event.injected && incident.closing != Closing::kCondition && !repaired &&
           (incident.subject == event.subject || state.open.size() >= kMaxIncidents);
  });
  return same == state.open.end() ? nullptr : &*same;
}

void add_line(OpenIncident& incident, const std::string& line, bool follower) {
  // A storm of repeats leaves room for what follows it.
  if (incident.lines.size() >= (follower ? kLinesKept : kLinesKept - 3)) return;
  if (std::ranges::count(incident.lines, line) == 0) incident.lines.push_back(line);
}

// A cause that the driver states decides the remedy, whatever the plain lines of the same failure would ask for.
void choose_first_action(OpenIncident& incident, const KernelEvent& event, catalog::Judgement judgement) {
  const bool becomes_fatal = incident.closing == Closing::kWarning && judgement.event_class == EventClass::kFatal;
  const bool states_cause = event.kind == Kind::kInitFailed && event.symptom != Symptom::kNone;
  const bool keeps_cause = incident.kind == Kind::kInitFailed && incident.symptom != Symptom::kNone && !incident.repair;
  const bool forgets_cause = incident.symptom != Symptom::kNone && event.kind == Kind::kInitFailed && !keeps_cause;
  if (becomes_fatal || (states_cause && event.symptom != incident.symptom) || forgets_cause) {
    incident.symptom = event.symptom;
    incident.first_action = judgement.action;
    incident.summary = catalog::summary(event);
    incident.evidence = event.line;
    incident.remedy.clear();
  } else if (!keeps_cause) {
    incident.first_action = std::max(incident.first_action, judgement.action);
  }
}

void join(Context& context, OpenIncident& incident, const KernelEvent& event, catalog::Judgement judgement) {
  State& state = context.state;
  const Health severity = health_of(judgement.event_class);
  if (severity >= incident.severity) {
    choose_first_action(incident, event, judgement);
    incident.severity = severity;
    incident.repair.reset();
    incident.boot = state.boot;
    incident.kernel_time_us = event.kernel_time_us.value_or(0);
    incident.before_install = incident.before_install && event.backlog && !state.installed;
  }
  if (incident.closing == Closing::kWarning && severity == Health::kUnhealthy) incident.closing = Closing::kFatal;
  if (event.is_recovery_change() && severity == Health::kUnhealthy) incident.demand_logged = true;
  incident.last_seen = std::max(incident.last_seen, event.at.wall);
  incident.quiet_since = context.now.uptime;
}

void take_good_news(Context& context, const KernelEvent& event) {
  const bool withdrawal = event.recovery_to == kRecoveryNone;
  if (withdrawal || event.role == KernelEvent::Role::kAllClear) {
    close_incidents(context, [&](const OpenIncident& incident) -> std::optional<ClosedBy> {
      const bool same = incident.kind == event.kind && incident.code == event.code && incident.pci == event.pci &&
                        incident.subject == event.subject && incident.drill == event.injected;
      const bool closable = incident.closing == Closing::kWarning || incident.closing == Closing::kDrill;
      if (!same || !closable) return std::nullopt;
      return incident.drill ? ClosedBy::kDrillEnded : ClosedBy::kAllClear;
    });
  }
  // Anyone with root can write a line. That may rehearse a fault, but never ends a real one.
  if (event.injected || event.role == KernelEvent::Role::kAllClear) return;
  const uint32_t from = event.recovery_from.value_or(kRecoveryNone);
  const bool was_reset = from == kRecoveryResetGpu || from == kRecoveryDrainAndReset || from > kRecoveryImexDomain;
  for (OpenIncident& incident : context.state.open) {
    const bool drained = from == kRecoveryDrainPeers && incident.demand_logged && drain_can_mend(incident);
    const bool withdrawn = incident.pci == event.pci && (was_reset || drained);
    // Another copy of the log can bring news that is older than the fault.
    if (event.backlog && event.kernel_time_us.value_or(UINT64_MAX) < incident.kernel_time_us) continue;
    if (!withdrawal || withdrawn) note_repair(incident, ClosedBy::kReset, context.now.uptime);
  }
  context.changes.wants_observation = true;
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

// The driver floods the log with these after any GPU's fault, and they name no GPU. Gives that fault's incident.
OpenIncident* find_echoed(State& state, const KernelEvent& event) {
  const bool is_assert = event.symptom == Symptom::kResetRequiredAssert || event.symptom == Symptom::kGpuLostAssert;
  if (!is_assert || event.injected) return nullptr;
  const auto found = std::ranges::find_if(state.open, [&](const OpenIncident& incident) {
    return incident.closing == Closing::kFatal && names_a_gpu(incident.kind) && incident.boot == state.boot &&
           !incident.repair && !incident.before_install;
  });
  return found == state.open.end() ? nullptr : &*found;
}

// The GPUs whose link runs through the port that a PCIe error names.
std::vector<Pci> gpus_behind_port(const State& state, const KernelEvent& event) {
  std::vector<Pci> gpus;
  if (event.kind != Kind::kPcieError) return gpus;
  for (const Slot& slot : state.slots) {
    if (!slot.retired && std::ranges::count(slot.bridges, event.pci) > 0) gpus.push_back(slot.pci);
  }
  return gpus;
}

void take_fault(Context& context, const KernelEvent& event, catalog::Judgement judgement) {
  State& state = context.state;
  const Duration drill_ends = event.injected ? event.at.uptime + kInjectedDrillLength : 0ms;
  if (OpenIncident* echoed = find_echoed(state, event)) return add_line(*echoed, event.line, true);
  if (is_refusal(event.symptom) && event.pci && !event.injected && state.refusals.size() < kMaxIncidents) {
    state.refusals[*event.pci] = {event.symptom, event.line, event.origin, event.at.wall,
                                  event.backlog && !state.installed};
    context.changes.wants_observation = true;
    return;
  }
  const std::vector<Pci> behind = gpus_behind_port(state, event);
  if (behind.empty()) raise_incident(context, event, judgement, drill_ends);
  for (const Pci& gpu : behind) {
    KernelEvent of_gpu = event;
    of_gpu.pci = gpu;
    of_gpu.origin = stable_hash(gpu.text(), event.origin);
    raise_incident(context, of_gpu, judgement, drill_ends);
  }
}

}  // namespace

OpenIncident& raise_incident(Context& context, const KernelEvent& event, catalog::Judgement judgement,
                             Duration drill_ends) {
  State& state = context.state;
  EventKey key{event.kind, event.code, event.demands_node_reboot() ? std::nullopt : event.pci};
  OpenIncident* const cause = find_cause(state, event, judgement.event_class);
  OpenIncident* found = cause != nullptr ? cause : find_same(state, key, event, judgement.event_class);
  const bool known_gpu = find_slot(state, key.pci) != nullptr && judgement.event_class == EventClass::kFatal;
  if (found == nullptr && state.open.size() >= (known_gpu ? 2 * kMaxIncidents : kMaxIncidents)) {
    key = {event.kind};
    found = find_same(state, key, event, judgement.event_class);
  }
  if (key.pci && names_a_gpu(key.kind)) ensure_slot(state, event, *key.pci);

  OpenIncident& incident = found != nullptr ? *found : open_incident(context, key, event.origin, event.at.wall);
  if (found == nullptr) {
    incident.closing = event.injected ? Closing::kDrill : Closing::kWarning;
    incident.drill = event.injected;
    incident.subject = event.subject;
    incident.symptom = event.symptom;
    incident.summary = catalog::summary(event);
    incident.evidence = event.line;
    incident.process = event.process;
    incident.pid = event.pid;
    incident.before_install = true;
    if (event.kind == Kind::kSxid) incident.switch_links.emplace();
  }
  if (judgement.event_class == EventClass::kFatal) note_switch_link(incident, event);
  const bool was_repaired = incident.repair.has_value();
  join(context, incident, event, judgement);
  add_line(incident, event.line, cause != nullptr);
  incident.drill_ends = std::max(incident.drill_ends, drill_ends);
  if (cause == nullptr) {
    incident.count += event.times;
    incident.demand_observed = false;
    if (const Slot* slot = names_a_gpu(key.kind) ? find_slot(state, key.pci) : nullptr) {
      if (found == nullptr || was_repaired || !event.uuid.empty()) incident.uuid = card_of(state, event);
      incident.card_confirmed = slot->this_boot.card_confirmed;
    }
    if (judgement.event_class == EventClass::kFatal) remember_fault(context, event, incident.uuid);
  }
  choose_action(context, incident);
  if (found == nullptr) {
    announce(context, incident);
    context.changes.wants_observation = context.changes.wants_observation || !incident.drill;
  }
  return incident;
}

void settle_refusals(Context& context, const Snapshot& snapshot) {
  State& state = context.state;
  for (const auto& [pci, refusal] : std::exchange(state.refusals, {})) {
    const Slot* slot = find_slot(state, pci);
    const bool answers = slot != nullptr && slot->live.answered_at && context.settings.probes_hardware;
    const bool is_expected = slot != nullptr && !slot->live.exempt && !slot->passed_through && !slot->retired;
    // Without sysfs, a display card cannot be told from another. It matters if the driver has no GPU at all.
    const bool is_fault = state.live.gpus_on_bus > 0 ? is_expected && !answers : !snapshot.responded();
    if (!is_fault) continue;
    const KernelEvent event{.kind = Kind::kInitFailed,
                            .symptom = refusal.symptom,
                            .pci = pci,
                            .line = refusal.line,
                            .at = {refusal.at, context.now.uptime},
                            .origin = refusal.origin};
    OpenIncident& incident =
        raise_incident(context, event, catalog::judge_in_full(event, context.settings.policy), 0ms);
    if (incident.count == 1) incident.before_install = refusal.before_install;
  }
}

void take_event(Context& context, const KernelEvent& event) {
  const bool history = !event.earlier_boot.empty();
  if (event.only_if_gpu && find_slot(context.state, event.pci) == nullptr) return;
  if (!history && is_settled(context.state, event)) return;
  if (event.role != KernelEvent::Role::kFault) {
    if (!history) take_good_news(context, event);
    return;
  }
  if (Slot* slot = history || event.uuid.empty() ? nullptr : find_slot(context.state, event.pci))
    slot->this_boot.logged_uuid = event.uuid;
  catalog::RepeatWindows none;
  const auto judgement = catalog::judge(event, context.settings.policy, history ? none : context.state.repeats);
  record(context, event, judgement.event_class);
  if (history) {
    if (judgement.event_class == EventClass::kFatal) remember_fault(context, event, card_of(context.state, event));
  } else if (event.recovery_to == kRecoveryNone) {
    take_good_news(context, event);
  } else if (judgement.event_class == EventClass::kApplication) {
    note_application_error(context, event);
  } else if (judgement.event_class >= EventClass::kWarning) {
    take_fault(context, event, judgement);
  }
}

}  // namespace gpuwitness::health
