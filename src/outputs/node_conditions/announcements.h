// The report as node conditions and Events. These functions are pure; NodeConditionWriter sends their results.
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

// There is one condition for each required action, since NodeHealthCheck reads only type and status. Only an incident
// that keeps a GPU out of service makes one True.
std::vector<Condition> conditions_of(const Report& report);

std::vector<kube_api::ListedGpu> gpus_out_of_service(const Report& report);

// The fault that an earlier agent's condition shows, unless a reboot since then may have repaired it.
// If its message names no boot, `renewed_since_boot` says whether it is of this one.
std::optional<InheritedFaults::Fault> inherited_fault(const Condition& condition, bool renewed_since_boot,
                                                      const Report& report);

// The Events for open and recently closed incidents and for other problems, the most urgent first. Drills have none.
std::vector<kube_api::Event> events_of(const Report& report, const std::vector<Incident>& closed);

}  // namespace gpuwitness::node_conditions
