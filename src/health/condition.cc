#include "health/condition.h"

#include <algorithm>

#include "core/text.h"

namespace gpuwitness::health {

void apply_verdict(Context& context, Kind kind, const std::optional<Pci>& pci, std::string_view subject,
                   const Verdict& verdict) {
  if (verdict.outcome == Verdict::Outcome::kNoEvidence) return;
  State& state = context.state;
  const auto is_it = [&](const OpenIncident& incident) {
    return incident.closing == Closing::kCondition && incident.kind == kind && incident.pci == pci &&
           incident.subject == subject;
  };
  if (verdict.outcome == Verdict::Outcome::kClear) {
    return close_incidents(context, [&](const OpenIncident& incident) {
      return is_it(incident) ? std::optional(verdict.cleared_by) : std::nullopt;
    });
  }

  const auto found = std::ranges::find_if(state.open, is_it);
  const bool is_new = found == state.open.end();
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
  if (is_new) announce(context, incident);
}

}  // namespace gpuwitness::health
