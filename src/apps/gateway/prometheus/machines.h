// Sorts series by the machine that they come from. Pure.
//
// A name can stand for several machines: in different clusters, or cloned within one. They are told apart by their
// cluster labels and their GPUs' UUIDs. The label "instance" would not do, as it changes when a pod restarts.
#pragma once

#include <set>

#include "apps/gateway/prometheus/cluster.h"

namespace gpuwitness::gateway {

struct Machine {
  Cluster cluster;
  std::vector<std::string> uuids;

  // Nothing tells it from `other`: they are in one cluster, and share a GPU or one of them names none.
  bool may_be(const Machine& other) const;
};

struct MachineSeries {
  Machine machine;
  std::set<std::string> instances;  // that were scraped for these
  std::map<std::string, std::vector<Sample>, std::less<>> by_metric;
};

// All the machines under one name.
using Namesakes = std::vector<MachineSeries>;
std::map<std::string, Namesakes> by_node_name(std::vector<Sample> samples, const ClusterLabels& cluster_labels);

// Some of the machines under a name. It refers to the Namesakes that it was made from.
struct Selection {
  std::vector<const MachineSeries*> machines;

  // Those that an alert with these cluster labels can be about. A label counts if any of the machines has it.
  static Selection in_cluster(const Namesakes& namesakes, const Cluster& cluster);

  std::vector<const Sample*> series(std::string_view metric) const;
};

}  // namespace gpuwitness::gateway
