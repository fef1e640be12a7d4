// What can be done with a fleet that has been read. Pure.
#include "apps/gateway/fleet/fleet.h"

#include "model/event.h"

namespace gpuwitness::gateway {

std::string FleetIncident::title() const {
  const auto known = from_name<Kind>(kind);
  return (drill ? "DRILL " : "") + (known ? gpuwitness::title(*known, code) : kind);
}

void word_incidents(Fleet& fleet, catalog::Language language) {
  for (FleetNode& node : fleet.nodes) {
    for (FleetIncident& incident : node.incidents) {
      if (!incident.details) continue;
      incident.wording = node.seen_through == SeenThrough::kDcgm
                             ? catalog::word_without_agent(*incident.details, language)
                             : catalog::word(*incident.details, language);
    }
  }
}

}  // namespace gpuwitness::gateway
