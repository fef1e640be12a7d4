#include "health/condition.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::health {

void apply_verdict(Context& context, Kind kind, const std::optional<Pci>& pci, std::string_view subject,
                   const Verdict& verdict) {
  if (verdict.outcome == Verdict::Outcome::kNoEvidence) return;
  State& state = context.state;
  const auto is_it = [&](const OpenIncident& incident) {
    return incident.closing == Closing::kCondition && incident.kind == kind && incident.pci == pci &&
           incident.subject == subject;
  };
  const auto found = std::ranges::find_if(state.open, is_it);
  const bool is_new = found == state.open.end();
  const bool clear = verdict.outcome == Verdict::Outcome::kClear;
  const std::pair streak(EventKey{kind, std::nullopt, pci}, std::string(subject));
  if (is_new && verdict.outcome == Verdict::Outcome::kFault) {
    const Fault& fault = verdict.found;
    Streak& shown = state.live.streaks.try_emplace(streak, Streak{0, context.now.uptime, fault.check}).first->second;
    shown.observations = one_more(context, shown.observations);
    if ((fault.debounce && shown.observations < kInARow) || context.now.uptime - shown.since < fault.pending_for)
      return;
  }
  state.live.streaks.erase(streak);
  if ((is_new && clear) || verdict.outcome == Verdict::Outcome::kUnsettled) return;

  const Slot* slot = find_slot(state, pci);
  const auto is_unread = [&](Field field) {
    return slot == nullptr || !slot->live.readings[field].is_observed() || !slot->live.readings[field].fresh;
  };
  std::vector<Field> unread;
  if (!is_new) std::ranges::copy_if(found->evidence_fields, std::back_inserter(unread), is_unread);
  const bool better = clear || (!is_new && verdict.found.severity < found->severity);
  if (better && !unread.empty() && verdict.cleared_by == ClosedBy::kObserved) return;
  if (clear) {
    return close_incidents(context, [&](const OpenIncident& incident) {
      return is_it(incident) ? std::optional(verdict.cleared_by) : std::nullopt;
    });
  }

  const auto seed = [&] {
    return stable_hash(fmt::format("{}/{}", format_time(context.now.wall), state.incidents_opened));
  };
  OpenIncident& incident =
      is_new ? open_incident(context, {kind, std::nullopt, pci}, seed(), context.now.wall) : *found;
  const Fault& fault = verdict.found;
  incident.closing = Closing::kCondition;
  incident.subject = subject;
  incident.count = 1;
  incident.last_seen = context.now.wall;
  incident.severity = fault.severity;
  incident.action = fault.action;
  incident.summary = fault.summary;
  incident.evidence = fault.evidence;
  incident.remedy = fault.remedy.empty() ? catalog::remedy(kind, fault.action, pci.has_value()) : fault.remedy;
  incident.closes_when = fault.closes_when;
  incident.only_alerts = fault.only_alerts && (is_new || incident.only_alerts);
  incident.evidence_fields = fault.evidence_fields;
  for (const Field field : unread) {
    if (std::ranges::count(incident.evidence_fields, field) == 0) incident.evidence_fields.push_back(field);
  }
  incident.cuts_off = fault.cuts_off;
  incident.check = fault.check;
  if (is_new) announce(context, incident);
}

}  // namespace gpuwitness::health
