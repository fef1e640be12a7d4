// The queries that describe a fleet's nodes, each with the function that adds a sample of its answer to a node.
#pragma once

#include <algorithm>
#include <cmath>

#include "apps/gateway/fleet/fleet_builder.h"
#include "apps/gateway/prometheus/incident_series.h"

namespace gpuwitness::gateway {

inline constexpr Duration kFleetTimeout = 20s;

inline Health health_of_level(double level) {
  if (level == 0) return Health::kHealthy;
  return level == 1 ? Health::kDegraded : Health::kUnhealthy;
}

// In a query, {0} follows "node" in each list of labels, and {1} follows each series that can be asked of some nodes.
struct FleetQuery {
  const char* promql;
  void (*add)(FleetNode&, const Sample&);
};

inline std::string fill_query(const Prometheus& prometheus, std::string_view promql, const std::string& selector = "") {
  return fmt::format(fmt::runtime(promql), prometheus.cluster_labels.listed(), selector);
}

// A GPU that is not known to be healthy and in service. It is no longer one of those that are only counted.
inline FleetGpu& listed_gpu(FleetNode& node, const Sample& sample) {
  const size_t listed = node.gpus.size();
  FleetGpu& gpu = gpu_of(node, sample);
  if (node.gpus.size() == listed) return gpu;
  gpu.in_service = true;
  node.unlisted_gpus = std::max(node.unlisted_gpus - 1, 0);
  return gpu;
}

inline void count_gpus(FleetNode& node, const Sample& sample) {
  node.unlisted_gpus = static_cast<int>(std::ceil(std::clamp(sample.value, 0.0, 1e4)));
}

inline void add_node_fact(FleetNode& node, const Sample& sample) {
  const std::string metric = sample.metric();
  if (metric == "gpuwitness_node_health") node.health = std::max(node.health, health_of_level(sample.value));
  if (metric == "no_health") node.health = std::max(node.health, Health::kUnknown);
  if (metric == "gpuwitness_paused") node.paused = true;
  if (metric == "gpuwitness_replay") node.replay = true;
}

inline constexpr FleetQuery kIncidentsQuery{
    R"(max by (node{0}, pci, gpu, kind, code, action, severity, drill) (gpuwitness_incident{1})
    * on (node{0}, pci, kind, code) group_left min by (node{0}, pci, kind, code) (gpuwitness_incident_opened{1}))",
    add_incident};
inline constexpr FleetQuery kReasonsQuery{"gpuwitness_incident_reason{1}", add_incident_with_reason};

inline constexpr FleetQuery kNodeFactsQuery{
    R"(gpuwitness_node_health{1} > 0 or label_replace(gpuwitness_paused{1} unless gpuwitness_node_health{1}, "gpuwitness_part", "no_health", "", ""))",
    add_node_fact};
inline constexpr FleetQuery kPausedQuery{"gpuwitness_paused{1} == 1", add_node_fact};
inline constexpr FleetQuery kReplayQuery{"gpuwitness_replay{1} == 1", add_node_fact};
// An address that was given up still has a health of 0, and is left out by its lack of gpuwitness_gpu_in_service.
inline constexpr FleetQuery kUnwellQuery{
    "max by (node{0}, pci) (gpuwitness_gpu_in_service{1} unless gpuwitness_gpu_health{1} == 0)",
    [](FleetNode& node, const Sample& sample) { listed_gpu(node, sample).in_service = sample.value == 1; }};
// A node that is scraped twice counts once.
inline constexpr FleetQuery kCountQuery{
    "count by (node{0}) (gpuwitness_gpu_in_service{1}) / count by (node{0}) (gpuwitness_paused{1})", count_gpus};
inline constexpr FleetQuery kHealthQuery{
    "max by (node{0}, pci) (gpuwitness_gpu_health{1} > 0)",
    [](FleetNode& node, const Sample& sample) { listed_gpu(node, sample).health = health_of_level(sample.value); }};

// What is not listed yet has a health of 0, or kUnwellQuery would have found it.
inline FleetGpu& out_of_service_gpu(FleetNode& node, const Sample& sample) {
  const size_t listed = node.gpus.size();
  FleetGpu& gpu = listed_gpu(node, sample);
  if (node.gpus.size() > listed && !node.silent) gpu.health = Health::kHealthy;
  gpu.in_service = false;
  return gpu;
}

inline constexpr FleetQuery kOutOfServiceQuery{
    "min by (node{0}, pci) (gpuwitness_gpu_in_service{1} == 0)",
    [](FleetNode& node, const Sample& sample) { out_of_service_gpu(node, sample); }};
inline constexpr FleetQuery kHeldQuery{"gpuwitness_gpu_held{1}", [](FleetNode& node, const Sample& sample) {
                                         out_of_service_gpu(node, sample).hold =
                                             static_cast<OperatorNote>(hold_of(sample));
                                       }};
inline constexpr FleetQuery kUntestedQuery{
    "gpuwitness_gpu_untested{1} == 2",
    [](FleetNode& node, const Sample& sample) { out_of_service_gpu(node, sample).awaits_test = true; }};
// What was unhealthy on a silent machine, whose name another still reports under. The two were scraped at one time, and
// share no GPU, which tells them from a pod that has restarted and from a node that was made anew.
inline constexpr FleetQuery kSilentNamesakeQuery{
    R"(max by (node{0}, pci) (
    (last_over_time(gpuwitness_gpu_health{1}[1h]) == 2 or last_over_time(gpuwitness_node_health{1}[1h]) == 2)
    and on (node{0}, instance) (last_over_time(gpuwitness_gpu_info{1}[1h]) unless on (node{0}, instance) gpuwitness_paused{1})
    unless on (node{0}, instance) (last_over_time(gpuwitness_gpu_info{1}[1h]) and on (node{0}, uuid) gpuwitness_gpu_info{1})
    and on (node{0}) max_over_time((count by (node{0}) (gpuwitness_paused{1}))[1h:10s]) > 1))",
    [](FleetNode& node, const Sample& sample) {
      node.name_is_shared = true;
      (sample.label({"pci"}).empty() ? node.health : listed_gpu(node, sample).health) = Health::kUnhealthy;
    }};
inline constexpr FleetQuery kListingQuery{"max by (node{0}, pci, gpu, uuid, model, driver) (gpuwitness_gpu_info{1})",
                                          [](FleetNode& node, const Sample& sample) {
                                            const int unlisted = node.unlisted_gpus;
                                            FleetGpu& gpu =
                                                node.silent ? gpu_of(node, sample) : listed_gpu(node, sample);
                                            if (node.unlisted_gpus < unlisted) gpu.health = Health::kHealthy;
                                            describe_gpu(gpu, sample);
                                            // It might be that of the namesake's healthy GPU.
                                            if (node.name_is_shared && gpu.health != Health::kHealthy) gpu.uuid.clear();
                                          }};

}  // namespace gpuwitness::gateway
