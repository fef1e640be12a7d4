// Reads a node's incidents, open and ended, from its agent's series. Pure.
#pragma once

#include "alerting/alert_state.h"
#include "apps/gateway/prometheus/machines.h"

namespace gpuwitness::gateway {

// All that are open, the worst first. Each has its scope, its reason, when it opened and the work that it hit.
std::vector<Incident> open_incidents(const Selection& node);

// A GPU's incidents are those at its address, and the node's all the others.
bool is_about(const Incident& incident, const alerting::Subject& subject);

struct PastFault {
  alerting::Subject subject;
  Time began{};  // its alert, or the earliest incident that was seen open
  // Its rule reads the agent's health, and so starts only after an incident has opened.
  bool follows_incident = true;
  std::vector<Incident> told;  // what its notifications have named, each of which needs a record of its own
};
// An alert starts a scrape and an evaluation after its incident, which may have closed by then.
constexpr Duration kAlertLag = 2min;

// `history` has the last sample of each series since kAlertLag before the fault began. `open` are the subject's
// incidents now.
alerting::Closings closings_of(const PastFault& fault, const Selection& history, const std::vector<Incident>& open);

}  // namespace gpuwitness::gateway
