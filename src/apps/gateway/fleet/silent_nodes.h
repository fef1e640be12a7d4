#pragma once

#include <set>

#include "apps/gateway/fleet/fleet_builder.h"

namespace gpuwitness::gateway {

// Adds what silent nodes said at their last scrape. It blocks. That is only detail, so a failed query is no error.
// `scraped_lately` are the silent nodes that are known by their agents' own labels.
void recall_silent_nodes(FleetBuilder& fleet, const Prometheus& prometheus,
                         const std::set<const FleetNode*>& scraped_lately, Detail detail);

}  // namespace gpuwitness::gateway
