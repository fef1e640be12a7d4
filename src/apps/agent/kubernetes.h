#pragma once

#include "apps/agent/kubernetes_options.h"
#include "outputs/device_plugin/device_plugin.h"
#include "outputs/node_conditions/node_condition_writer.h"
#include "sources/workloads/pod_watch.h"

namespace gpuwitness::agent {

// All that the agent does on a Kubernetes node. Each part has a thread, so neither the kubelet nor the API server
// delays health or the other.
class Kubernetes {
 public:
  Kubernetes(KubernetesOptions options, const FactSink& send_fact, outputs::ReportPublisher& publisher)
      : options_(std::move(options)), pods_(options_.pods, publisher.latest().report->node, send_fact) {
    if (options_.plugin) plugin_.emplace(*options_.plugin, send_fact, publisher);
    if (options_.conditions) condition_writer_.emplace(*options_.conditions, send_fact, publisher);
  }

  // Asks the kubelet soon which pods hold the GPUs, so that a new incident names them. It never blocks.
  void refresh_pods() { pods_.refresh(); }

 private:
  KubernetesOptions options_;  // first, as the parts refer to it
  workloads::PodWatch pods_;
  std::optional<node_conditions::NodeConditionWriter> condition_writer_;
  std::optional<device_plugin::DevicePlugin> plugin_;
};

}  // namespace gpuwitness::agent
