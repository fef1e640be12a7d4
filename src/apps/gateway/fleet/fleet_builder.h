// Gathers the fleet's nodes from the answers to several queries. Pure.
#pragma once

#include "apps/gateway/fleet/fleet.h"

namespace gpuwitness::gateway {

class FleetBuilder {
 public:
  using Key = std::pair<std::string, Cluster>;

  explicit FleetBuilder(ClusterLabels cluster_labels) : cluster_labels_(std::move(cluster_labels)) {}

  // The node that a sample is about; null if it is not known.
  FleetNode* find(const Sample& sample);
  // As find(), but a recorded series or dcgm-exporter's may have more or fewer cluster labels than the agent's.
  FleetNode* find_alike(const Sample& sample);
  // Adds it if it is new. It is then silent until something says otherwise.
  FleetNode& add(const Sample& sample);

  // Faults that nobody has acknowledged come first, the newest before the others. It also makes each node as bad as its
  // worst GPU.
  std::vector<std::pair<const Key*, FleetNode*>> worst_first();
  void erase(const FleetNode* node);

 private:
  ClusterLabels cluster_labels_;
  std::map<Key, FleetNode> nodes_;
};

// The GPU at the sample's address, which is added if it is new.
FleetGpu& gpu_of(FleetNode& node, const Sample& sample);
// From gpuwitness_gpu_info.
void describe_gpu(FleetGpu& gpu, const Sample& sample);
// Each takes a sample whose value is when the incident opened. Those with a reason must come last.
void add_incident(FleetNode& node, const Sample& sample);
void add_incident_with_reason(FleetNode& node, const Sample& sample);

}  // namespace gpuwitness::gateway
