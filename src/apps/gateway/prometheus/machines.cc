#include "apps/gateway/prometheus/machines.h"

#include <algorithm>
#include <tuple>

namespace gpuwitness::gateway {
namespace {

void merge_into(MachineSeries& whole, MachineSeries part) {
  for (std::string& uuid : part.machine.uuids) {
    if (std::ranges::count(whole.machine.uuids, uuid) == 0) whole.machine.uuids.push_back(std::move(uuid));
  }
  whole.instances.merge(part.instances);
  for (auto& [metric, samples] : part.by_metric)
    std::ranges::move(samples, std::back_inserter(whole.by_metric[metric]));
}

}  // namespace

bool Machine::may_be(const Machine& other) const {
  const bool shares_a_gpu = std::ranges::find_first_of(uuids, other.uuids) != uuids.end();
  return cluster == other.cluster && (shares_a_gpu || uuids.empty() || other.uuids.empty());
}

std::map<std::string, Namesakes> by_node_name(std::vector<Sample> samples, const ClusterLabels& cluster_labels) {
  std::map<std::tuple<std::string, Cluster, std::string>, MachineSeries> by_target;
  for (Sample& sample : samples) {
    const std::string metric = sample.metric();
    MachineSeries& target = by_target[{sample.node(), cluster_labels.of(sample.labels), sample.label({"instance"})}];
    const std::string uuid = metric == "gpuwitness_gpu_info" ? sample.label({"uuid"}) : "";
    if (!uuid.empty()) target.machine.uuids.push_back(uuid);
    target.by_metric[metric].push_back(std::move(sample));
  }
  std::map<std::string, Namesakes> nodes;
  for (auto& [key, target] : by_target) {
    const auto& [node, cluster, instance] = key;
    target.machine.cluster = cluster;
    target.instances = {instance};
    Namesakes& namesakes = nodes[node];
    const Machine& machine = target.machine;
    const auto same =
        std::ranges::find_if(namesakes, [&](const MachineSeries& known) { return known.machine.may_be(machine); });
    if (same == namesakes.end()) {
      namesakes.push_back(std::move(target));
    } else {
      merge_into(*same, std::move(target));
    }
  }
  return nodes;
}

Selection Selection::in_cluster(const Namesakes& namesakes, const Cluster& cluster) {
  Cluster wanted = cluster;
  std::erase_if(wanted, [&](const auto& label) {
    return std::ranges::none_of(namesakes,
                                [&](const MachineSeries& one) { return one.machine.cluster.contains(label.first); });
  });
  Selection selection;
  for (const MachineSeries& one : namesakes) {
    if (std::ranges::includes(one.machine.cluster, wanted)) selection.machines.push_back(&one);
  }
  return selection;
}

std::vector<const Sample*> Selection::series(std::string_view metric) const {
  std::vector<const Sample*> all;
  for (const MachineSeries* one : machines) {
    const auto found = one->by_metric.find(metric);
    if (found == one->by_metric.end()) continue;
    for (const Sample& sample : found->second) all.push_back(&sample);
  }
  return all;
}

}  // namespace gpuwitness::gateway
