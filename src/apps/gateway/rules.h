// The alert rules, from the templates in deploy/helm/files, which the chart fills in too. Pure.
#pragma once

#include "apps/gateway/prometheus/cluster.h"

namespace gpuwitness::gateway {

enum class RuleSet : uint8_t { kAgents, kDcgm };

struct RuleOptions {
  ClusterLabels cluster_labels;
  std::vector<std::string> kept_labels;  // that alerts keep, and that are no part of a node's name
  std::string runbook_url;
};

// A rule file for Prometheus or vmalert.
Result<std::string> write_rules(RuleSet set, const RuleOptions& options);

}  // namespace gpuwitness::gateway
