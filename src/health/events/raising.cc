#include "health/events/raising.h"

#include <algorithm>

#include "health/events/escalation.h"
#include "health/events/fabric.h"
#include "health/events/old_lines.h"
#include "health/events/repair.h"
#include "health/incidents.h"

namespace gpuwitness::health {
namespace {

// An incident keeps this many lines. Repeats of its own fault may fill only some, which leaves room for what follows.
constexpr size_t kMaxLines = 8;
constexpr size_t kMaxOwnLines = 5;

void add_line(OpenIncident& incident, const std::string& line, size_t max_lines) {
  if (incident.lines.size() < max_lines && std::ranges::count(incident.lines, line) == 0)
    incident.lines.push_back(line);
}

// Every GPU that the log finds fault with gets a slot, and so a health series, even if nothing else knows it.
void ensure_slot(State& state, const KernelEvent& event, const Pci& pci) {
  const bool is_new = find_slot(state, pci) == nullptr;
  Slot& slot = find_or_add_slot(state, pci);
  if (slot.is_retired() && event.injected) return;  // a drill must not bring back a GPU that was given up
  if (is_new || slot.is_retired()) slot.discovery = Discovery::kKernelLogOnly;
  if (slot.uuid.empty()) slot.uuid = event.uuid;
  slot.reinstate();
  if (!event.injected) slot.mark_seen();
}

// Whether the driver prints `event` as a consequence of the incident's fault. An Xid 154 that asks for a recovery
// follows any fault of a GPU, and "fallen off the bus" comes with the Xids 79 and 110.
bool is_consequence_of(const KernelEvent& event, const OpenIncident& incident) {
  if (event.is_recovery_change())
    return !event.demands_node_reboot() && names_a_gpu(incident.kind) && incident.code != kRecoveryXid;
  return event.kind == Kind::kFellOffBus && incident.kind == Kind::kXid &&
         (incident.code == 79 || incident.code == 110);
}

// The unrepaired incident of this boot that a fatal event is only a consequence of. Null if there is none.
OpenIncident* find_cause(State& state, const KernelEvent& event, EventClass event_class) {
  if (!event.pci || event_class != EventClass::kFatal) return nullptr;
  const auto cause = std::ranges::find_if(state.open, [&](const OpenIncident& incident) {
    return is_consequence_of(event, incident) && incident.pci == event.pci && incident.drill == event.injected &&
           incident.severity == Health::kUnhealthy && incident.boot == state.boot && !incident.may_be_repaired();
  });
  return cause == state.open.end() ? nullptr : &*cause;
}

bool is_repeat_of(const State& state, const OpenIncident& incident, const EventKey& key, const KernelEvent& event,
                  EventClass event_class) {
  if (incident.code != key.code || incident.pci != key.pci || incident.kind != key.kind) return false;
  if (incident.closing == Closing::kCondition || incident.drill != event.injected) return false;
  if (incident.subject != event.subject && state.open.size() < kMaxIncidents) return false;
  // A mere warning gets its own incident, so that it neither undoes a repair nor vanishes with it.
  if (incident.may_be_repaired() && event_class != EventClass::kFatal) return false;
  // After a reboot, the incident's device may be in another slot. Its incident will follow it there.
  const bool is_of_other_device =
      incident.boot != state.boot && !incident.uuid.empty() && incident.uuid != uuid_of(state, event);
  return !is_of_other_device;
}

OpenIncident* find_repeated(State& state, const EventKey& key, const KernelEvent& event, EventClass event_class) {
  const auto found = std::ranges::find_if(
      state.open, [&](const OpenIncident& incident) { return is_repeat_of(state, incident, key, event, event_class); });
  return found == state.open.end() ? nullptr : &*found;
}

// A fatal event on a known GPU has room of its own, so that a flood of warnings cannot hide it.
bool has_room_for(const State& state, const EventKey& key, EventClass event_class) {
  const bool is_fatal_to_gpu = event_class == EventClass::kFatal && find_slot(state, key.pci) != nullptr;
  return state.open.size() < (is_fatal_to_gpu ? 2 * kMaxIncidents : kMaxIncidents);
}

// Makes this line the one that the incident is described by.
void describe_by(OpenIncident& incident, const KernelEvent& event) {
  incident.symptom = event.symptom;
  incident.evidence = event.line;
  set_reason(incident, catalog::reason_of(event));
}

// The heaviest action that any line asks for holds, with one exception. When a GPU does not start, the driver may state
// the cause in one line among several plain ones. That line decides, until something may have repaired the GPU.
void merge_action(OpenIncident& incident, const KernelEvent& event, catalog::Judgement judgement) {
  const bool becomes_fatal = incident.closing == Closing::kWarning && judgement.event_class == EventClass::kFatal;
  const bool is_about_start = event.kind == Kind::kInitFailed && incident.kind == Kind::kInitFailed;
  const bool has_cause = is_about_start && incident.symptom != Symptom::kNone;
  const bool states_new_cause = is_about_start && event.symptom != Symptom::kNone && event.symptom != incident.symptom;
  const bool cause_is_outdated = has_cause && incident.may_be_repaired();
  if (becomes_fatal || states_new_cause || cause_is_outdated) {
    incident.first_action = judgement.action;
    describe_by(incident, event);
  } else if (!has_cause) {
    incident.first_action = std::max(incident.first_action, judgement.action);
  }
}

// What any line does to the incident that it belongs to, be it the first, a repeat or a consequence.
void merge_event(Context& context, OpenIncident& incident, const KernelEvent& event, catalog::Judgement judgement) {
  const Health severity = health_of(judgement.event_class);
  if (severity >= incident.severity) {
    merge_action(incident, event, judgement);
    cancel_repair(incident);
    incident.severity = severity;
    incident.boot = context.state.boot;
    incident.kernel_time_us = event.kernel_time_us.value_or(0);
    if (!event.code) apply_reach(context, incident);
    if (!is_before_install(context.state, event)) incident.grounds = Grounds::kSufficient;
  }
  if (judgement.event_class == EventClass::kFatal) {
    note_switch_link(incident, event);
    if (incident.closing == Closing::kWarning) incident.closing = Closing::kFatal;
    if (event.is_recovery_change()) incident.demand_logged = true;
  }
  incident.last_seen = std::max(incident.last_seen, event.at.wall);
  incident.quiet_since = context.now.uptime;
}

// For a line that is the fault itself, and no consequence of it.
void count_occurrence(Context& context, OpenIncident& incident, const KernelEvent& event,
                      catalog::Judgement judgement) {
  const bool may_be_another_device = incident.count == 0 || incident.may_be_repaired() || !event.uuid.empty();
  merge_event(context, incident, event, judgement);
  add_line(incident, event.line, kMaxOwnLines);
  incident.count += event.times;
  forget_demand(incident);
  if (const Slot* slot = names_a_gpu(incident.kind) ? find_slot(context.state, incident.pci) : nullptr) {
    if (may_be_another_device) incident.uuid = uuid_of(context.state, event);
    incident.identity = slot->this_boot.identity;
  }
  if (judgement.event_class == EventClass::kFatal) remember_fault(context, event, incident.uuid);
  choose_action(context, incident);
}

OpenIncident& open_for_event(Context& context, const EventKey& key, const KernelEvent& event,
                             catalog::Judgement judgement) {
  OpenIncident& incident = open_incident(context, key, event.origin, event.at.wall);
  // merge_event() raises these two where the event calls for it.
  incident.closing = event.injected ? Closing::kDrill : Closing::kWarning;
  incident.grounds = Grounds::kOldLines;
  incident.drill = event.injected;
  incident.subject = event.subject;
  incident.process = event.process;
  incident.pid = event.pid;
  if (event.kind == Kind::kSxid) incident.switch_links.emplace();
  describe_by(incident, event);
  count_occurrence(context, incident, event, judgement);
  announce(context, incident);
  if (!incident.drill) context.changes.wants_observation = true;
  return incident;
}

OpenIncident& open_or_join(Context& context, const KernelEvent& event, catalog::Judgement judgement) {
  State& state = context.state;
  EventKey key{event.kind, event.code, event.demands_node_reboot() ? std::nullopt : event.pci};
  OpenIncident* const cause = find_cause(state, event, judgement.event_class);
  OpenIncident* repeated = cause == nullptr ? find_repeated(state, key, event, judgement.event_class) : nullptr;
  if (cause == nullptr && repeated == nullptr && !has_room_for(state, key, judgement.event_class)) {
    key = {event.kind};
    repeated = find_repeated(state, key, event, judgement.event_class);
  }
  if (key.pci && names_a_gpu(key.kind)) ensure_slot(state, event, *key.pci);

  if (cause != nullptr) {
    merge_event(context, *cause, event, judgement);
    add_follow_up_line(*cause, event.line);
    choose_action(context, *cause);
    return *cause;
  }
  if (repeated == nullptr) return open_for_event(context, key, event, judgement);
  count_occurrence(context, *repeated, event, judgement);
  return *repeated;
}

}  // namespace

OpenIncident& raise_incident(Context& context, const KernelEvent& event, catalog::Judgement judgement,
                             Duration drill_ends) {
  OpenIncident& incident = open_or_join(context, event, judgement);
  incident.drill_ends = std::max(incident.drill_ends, drill_ends);
  return incident;
}

void add_follow_up_line(OpenIncident& incident, const std::string& line) { add_line(incident, line, kMaxLines); }

// In order of trust: the driver's word in this boot, the event's own line, an earlier line of this boot, and memory.
std::string uuid_of(const State& state, const KernelEvent& event) {
  const Slot* slot = names_a_gpu(event.kind) ? find_slot(state, event.pci) : nullptr;
  if (slot == nullptr) return event.uuid;
  const bool is_of_this_boot = event.earlier_boot.empty();
  if (is_of_this_boot && slot->this_boot.identity == Identity::kConfirmed) return slot->uuid;
  if (!event.uuid.empty()) return event.uuid;
  if (is_of_this_boot && !slot->this_boot.logged_uuid.empty()) return slot->this_boot.logged_uuid;
  return slot->uuid;
}

}  // namespace gpuwitness::health
