#pragma once

#include "outputs/device_plugin/device_plugin.h"
#include "outputs/node_conditions/node_condition_writer.h"
#include "sources/workloads/pod_watch.h"

namespace gpuwitness::agent {

// All that the agent does on a Kubernetes node. Each part has a thread, so neither the kubelet nor the API server
// delays health or the other.
class Kubernetes {
 public:
  Kubernetes(kube_api::Options options, const FactSink& send_fact, const outputs::PublishedReport& first)
      : options_(std::move(options)), pods_(options_, first.report->node, send_fact) {
    if (options_.plugin) plugin_.emplace(options_, send_fact, first);
    if (options_.api) condition_writer_.emplace(options_, send_fact, first);
  }

  // It never blocks.
  void show(const outputs::PublishedReport& published, bool incident_opened) {
    if (plugin_) plugin_->show(published);
    if (condition_writer_) condition_writer_->show(published);
    if (incident_opened) pods_.look_now();
  }

 private:
  kube_api::Options options_;
  workloads::PodWatch pods_;
  std::optional<node_conditions::NodeConditionWriter> condition_writer_;
  std::optional<device_plugin::DevicePlugin> plugin_;
};

}  // namespace gpuwitness::agent
