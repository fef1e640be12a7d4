#include "apps/gateway/alerts/impact.h"

#include <algorithm>
#include <set>

#include "apps/gateway/prometheus/incident_series.h"
#include "base/text.h"

namespace gpuwitness::gateway {
namespace {

using alerting::GpuLine;
using alerting::Notification;

// Each owner's pods on this node, by the name that the notification shows.
using Owners = std::map<std::string, std::set<std::string>>;

// The notification's line for the sample's GPU, which is added if there is none.
GpuLine& find_or_add_gpu(Notification& notification, const Sample& sample) {
  const alerting::Subject gpu = subject_of(sample);
  const auto found = std::ranges::find_if(notification.gpus, [&](const GpuLine& line) { return line.same_gpu(gpu); });
  return found != notification.gpus.end() ? *found : notification.gpus.emplace_back(GpuLine{gpu});
}

void add_agents_pods(const Selection& agent, Notification& notification, Owners& owners) {
  for (const Sample* sample : agent.series("gpuwitness_gpu_workload")) {
    const Workload workload = workload_of(*sample);
    find_or_add_gpu(notification, *sample).work.push_back(workload.name());
    if (!workload.owner.empty() && !workload.pod.empty()) owners[workload.owner_name()].insert(workload.pod);
  }
}

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('-') + 1); }
std::string_view without_last_part(std::string_view name) { return name.substr(0, name.rfind('-')); }

// Kubernetes makes a ReplicaSet's hash from an alphabet without vowels.
bool is_template_hash(std::string_view part) {
  return part.size() >= 6 && part.size() <= 10 && part.find_first_of("aeiou") == std::string_view::npos;
}

// dcgm-exporter names no owner, so it is guessed from the pod's name. A Deployment's pod is NAME-HASH-XXXXX, a Job's
// or DaemonSet's NAME-XXXXX, and a StatefulSet's NAME-ORDINAL.
std::string_view guess_owner(std::string_view pod) {
  if (!contains(pod, "-")) return pod;
  const std::string_view stem = without_last_part(pod);
  if (last_part(pod).size() == 5)
    return contains(stem, "-") && is_template_hash(last_part(stem)) ? without_last_part(stem) : stem;
  return parse_integer<int>(last_part(pod)) ? stem : pod;
}

// Unless Prometheus honours the exporter's labels, "pod" is the exporter's own, and the workload's is renamed.
Workload dcgm_workload_of(const Sample& sample) {
  const std::string pod = sample.label({"exported_pod", "pod"});
  if (contains(pod, "dcgm-exporter")) return {};
  return {.namespace_name = sample.label({"exported_namespace", "namespace"}),
          .pod = pod,
          .owner = std::string(guess_owner(pod))};
}

std::string guessed_owner_name(const Workload& workload) { return workload.namespace_name + "/" + workload.owner; }

void add_dcgm_pods(const Examination& found, Notification& notification, Owners& owners) {
  // An agent with --compat dcgm has such series too, and there "pod" can be the agent's own.
  const auto is_the_agents = [&](const Sample& sample) {
    return std::ranges::any_of(found.agent.machines, [&](const MachineSeries* one) {
      return one->instances.contains(sample.label({"instance"}));
    });
  };
  for (const std::string_view metric : {"DCGM_FI_DEV_GPU_TEMP", "DCGM_FI_DEV_GPU_UTIL"}) {
    for (const Sample* sample : found.dcgm.series(metric)) {
      if (is_the_agents(*sample)) continue;
      GpuLine& line = find_or_add_gpu(notification, *sample);
      const Workload workload = dcgm_workload_of(*sample);
      if (workload.pod.empty()) continue;
      line.work.push_back(workload.name());
      owners[guessed_owner_name(workload)].insert(workload.pod);
    }
  }
}

// How many of the owner's pods hold a GPU in the node's cluster.
std::optional<int> count_in_cluster(const std::string& owner, const Selection& node, const SortedFacts& facts) {
  const auto samples =
      node.machines.empty() ? facts.owners.end() : facts.owners.find(node.machines[0]->machine.cluster);
  if (samples == facts.owners.end()) return std::nullopt;
  std::set<std::string> pods;
  for (const Sample& sample : samples->second) {
    if (sample.metric() == kOwnersPods) {
      if (workload_of(sample).owner_name() == owner) return static_cast<int>(std::clamp(sample.value, 0.0, 1e9));
    } else if (const Workload workload = dcgm_workload_of(sample); guessed_owner_name(workload) == owner) {
      pods.insert(workload.pod);
    }
  }
  return pods.empty() ? std::nullopt : std::optional(static_cast<int>(pods.size()));
}

}  // namespace

void add_gpus_set_aside(const Examination& found, Notification& notification) {
  for (const Sample* sample : found.agent.series("gpuwitness_gpu_held")) notification.holds.push_back(hold_of(*sample));
  const auto gpus = found.agent.series("gpuwitness_gpu_info");
  for (const Sample* sample : found.agent.series("gpuwitness_gpu_untested")) {
    if (sample->value != 2) continue;
    const auto info =
        std::ranges::find(gpus, sample->label({"pci"}), [](const Sample* one) { return one->label({"pci"}); });
    notification.awaiting_test.push_back(subject_of(info == gpus.end() ? *sample : **info));
  }
}

void add_impact(const Examination& found, const SortedFacts& facts, Notification& notification) {
  for (const Sample* sample : found.agent.series("gpuwitness_gpu_info")) find_or_add_gpu(notification, *sample);
  Owners owners;
  add_agents_pods(found.agent, notification, owners);
  const bool uses_dcgm = found.agent.series("gpuwitness_gpu_workload").empty();
  if (uses_dcgm) add_dcgm_pods(found, notification, owners);
  for (GpuLine& line : notification.gpus) {
    std::ranges::sort(line.work);
    line.work.erase(std::unique(line.work.begin(), line.work.end()), line.work.end());
  }
  std::ranges::sort(notification.gpus, {}, [](const GpuLine& line) { return std::pair(line.pci, line.index); });
  for (const auto& [owner, pods] : owners) {
    notification.owners.push_back(
        {owner, static_cast<int>(pods.size()), count_in_cluster(owner, uses_dcgm ? found.dcgm : found.agent, facts)});
  }
}

}  // namespace gpuwitness::gateway
