// What the cluster is told, as a view of the report: node conditions and Events.
#pragma once

#include <string>
#include <vector>

#include "core/report.h"

namespace gpuwitness::kube {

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

struct Event {
  std::string name;             // the same news always has the same name, so sending it twice does no harm
  std::optional<Workload> pod;  // otherwise it is the node's
  bool warning = true;
  std::string reason;
  std::string message;
  Time at{};
};

// Everything that is worth an Event now, the most urgent first. Drills have none.
std::vector<Event> events_of(const Report& report, const std::vector<Incident>& closed);

}  // namespace gpuwitness::kube
