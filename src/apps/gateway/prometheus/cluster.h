// A node is its name and its cluster, and its cluster is the values of a few labels. Pure.
#pragma once

#include "apps/gateway/prometheus/answer.h"
#include "base/result.h"

namespace gpuwitness::gateway {

// Those of the cluster labels that a series or an alert has.
using Cluster = Labels;

class ClusterLabels {
 public:
  // Those that sites use most.
  ClusterLabels() = default;
  static Result<ClusterLabels> make(std::vector<std::string> names);

  // Sorted.
  const std::vector<std::string>& names() const { return names_; }
  Cluster of(const Labels& labels) const;
  // To follow other labels in "by (...)": ", cluster, cluster_env".
  std::string listed() const;
  // The labels of a selector for exactly this node.
  std::string matchers(const std::string& node, const Cluster& cluster) const;

 private:
  std::vector<std::string> names_ = {"cluster", "cluster_env", "cluster_name", "k8s_cluster_name"};
};

// Refuses what is no label's name, and the labels that the agent and the rules use themselves. `flag` is for the error.
Result<> check_label_names(std::string_view flag, const std::vector<std::string>& names);

// For people: its distinct values, joined by "/".
std::string name_of(const Cluster& cluster);

// Whether no label that both have differs. A ruler or a Prometheus can give its alerts and recorded series external
// labels which the agents' series lack.
bool is_compatible(const Cluster& a, const Cluster& b);

}  // namespace gpuwitness::gateway
