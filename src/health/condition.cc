#include "health/condition.h"

#include <algorithm>

#include "base/text.h"
#include "health/incidents.h"

namespace gpuwitness::health {
namespace {

// The readings that showed an incident's fault, and that the latest observation lacks.
std::vector<Field> unread_evidence(const State& state, const OpenIncident& incident) {
  const Slot* slot = find_slot(state, incident.pci);
  std::vector<Field> unread;
  for (const Field field : incident.evidence_fields) {
    const bool is_read =
        slot != nullptr && slot->live.readings[field].is_observed() && slot->live.readings[field].fresh;
    if (!is_read) unread.push_back(field);
  }
  return unread;
}

void describe_fault(const Context& context, OpenIncident& incident, const Fault& fault) {
  incident.last_seen = context.now.wall;
  incident.severity = fault.severity;
  incident.action = fault.action;
  incident.evidence = fault.evidence;
  incident.evidence_fields = fault.evidence_fields;
  incident.cuts_off = fault.cuts_off;
  incident.check = fault.check;
  incident.arguments = fault.arguments;
  set_reason(incident, fault.reason);
  apply_reach(context, incident);
}

// Counts one more observation of a fault that has no incident, and opens one if the fault has lasted long enough.
void open_if_lasting(Context& context, const ConditionKey& key, const Fault& fault) {
  auto& all_pending = context.state.live.pending;
  PendingFault& pending = all_pending.try_emplace(key, PendingFault{0, context.now.uptime, fault.check}).first->second;
  pending.observations = count_in_a_row(context, pending.observations);
  const Duration lasted = context.now.uptime - pending.since;
  const bool needs_more_observations = fault.debounce && pending.observations < kInARow;
  if (needs_more_observations || lasted < fault.pending_for) {
    explain_decision(context, [&] {
      return fmt::format("{} on {} has not lasted long enough ({} in a row, for {}): {}", fault.reason.name(),
                         subject_name(key.kind, std::nullopt, key.pci), pending.observations, format_duration(lasted),
                         fault.evidence);
    });
    return;
  }
  all_pending.erase(key);

  OpenIncident& incident =
      open_incident(context, {key.kind, std::nullopt, key.pci}, new_seed(context), context.now.wall);
  incident.closing = Closing::kCondition;
  incident.subject = key.subject;
  incident.count = 1;
  incident.grounds = fault.grounds;
  describe_fault(context, incident, fault);
  announce(context, incident);
}

void update_condition(Context& context, OpenIncident& incident, const Fault& fault) {
  const std::vector<Field> unread = unread_evidence(context.state, incident);
  // The worse fault may only be out of sight.
  if (fault.severity < incident.severity && !unread.empty()) return;
  if (fault.grounds == Grounds::kSufficient) incident.grounds = Grounds::kSufficient;
  describe_fault(context, incident, fault);
  for (const Field field : unread) {
    if (std::ranges::count(incident.evidence_fields, field) == 0) incident.evidence_fields.push_back(field);
  }
}

bool is_of_condition(const OpenIncident& incident, const ConditionKey& key) {
  return incident.closing == Closing::kCondition && incident.kind == key.kind && incident.pci == key.pci &&
         incident.subject == key.subject;
}

void clear_condition(Context& context, const ConditionKey& key, const OpenIncident& incident, ClosedBy closed_by) {
  const std::vector<Field> unread = unread_evidence(context.state, incident);
  if (closed_by == ClosedBy::kObserved && !unread.empty()) {
    explain_decision(context, [&] {
      return fmt::format("{} stays open, as {} has not been read again", title_on_subject(incident), name(unread[0]));
    });
    return;
  }
  close_incidents(context, closed_by, [&](const OpenIncident& open) { return is_of_condition(open, key); });
}

void apply_fault(Context& context, const ConditionKey& key, Fault fault) {
  OpenIncident* incident = find_condition(context.state, key);
  if (const catalog::Override* site = catalog::find_override(key.kind, fault.reason.name(), context.settings.policy)) {
    if (site->event_class) fault.severity = health_of(*site->event_class);
    if (site->event_class == EventClass::kFatal) fault.grounds = Grounds::kSufficient;
    fault.action = site->action.value_or(fault.action);
  }
  if (fault.severity == Health::kHealthy) return apply_verdict(context, key, Verdict::clear(ClosedBy::kOperator));
  if (incident == nullptr) return open_if_lasting(context, key, fault);
  context.state.live.pending.erase(key);
  update_condition(context, *incident, fault);
}

}  // namespace

OpenIncident* find_condition(State& state, const ConditionKey& key) {
  const auto found =
      std::ranges::find_if(state.open, [&](const OpenIncident& incident) { return is_of_condition(incident, key); });
  return found == state.open.end() ? nullptr : &*found;
}

void apply_verdict(Context& context, const ConditionKey& key, const Verdict& verdict) {
  using enum Verdict::Outcome;
  if (verdict.outcome == kNoEvidence) return;
  if (verdict.found) return apply_fault(context, key, *verdict.found);
  context.state.live.pending.erase(key);
  const OpenIncident* incident = find_condition(context.state, key);
  if (incident != nullptr && verdict.outcome == kClear) clear_condition(context, key, *incident, verdict.cleared_by);
}

}  // namespace gpuwitness::health
