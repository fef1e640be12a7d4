#pragma once

#include "apps/gateway/fleet/fleet_builder.h"

namespace gpuwitness::gateway {

// One sample for each host that dcgm-exporter shows.
std::string dcgm_hosts_query(const ClusterLabels& cluster_labels);

// Adds those of `hosts` that have no agent, and the hosts whose faults the rules still hold. It blocks. The result has
// no samples, and says whether the answers were complete.
Answer add_dcgm_nodes(FleetBuilder& fleet, const Prometheus& prometheus, const std::vector<Sample>& hosts,
                      Duration timeout);

}  // namespace gpuwitness::gateway
