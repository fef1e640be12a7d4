// What the cluster is told, as a view of the report: node conditions and Events.
#pragma once

#include <string>
#include <vector>

#include "model/facts.h"
#include "model/report.h"
#include "platform/kube_api/events.h"
#include "platform/kube_api/node_names.h"

namespace gpuwitness::node_conditions {

struct Condition {
  std::string type;
  std::string status;  // True, False or Unknown
  std::string reason;
  std::string message;

  bool operator==(const Condition&) const = default;
};

// One per remedy, since NodeHealthCheck reads only type and status. Only what keeps a GPU out of service makes one
// True.
std::vector<Condition> conditions_of(const Report& report);

// The fault that an earlier agent's condition shows, unless a reboot since then may have repaired it.
// `renewed_since_boot` decides for a message that names no boot.
std::optional<InheritedFaults::Fault> inherited_fault(const Condition& condition, bool renewed_since_boot,
                                                      const Report& report);

// Everything that is worth an Event now, the most urgent first. Drills have none.
std::vector<kube_api::Event> events_of(const Report& report, const std::vector<Incident>& closed);

}  // namespace gpuwitness::node_conditions
