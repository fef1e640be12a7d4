// Turns the options about a fleet into the gateway's types. These may read files.
#pragma once

#include "apps/gateway/prometheus/client.h"
#include "cli/arguments.h"

namespace gpuwitness::cli {

// `more`, and those that say how to reach Prometheus.
OptionList with_prometheus_options(std::initializer_list<const Option*> more);

Result<gateway::ClusterLabels> cluster_labels(const Arguments& arguments);
// --prometheus must be set.
Result<gateway::Prometheus> prometheus_from(const Arguments& arguments);

}  // namespace gpuwitness::cli
