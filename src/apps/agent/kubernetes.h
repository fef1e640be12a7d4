#pragma once

#include "outputs/device_plugin/device_plugin.h"
#include "outputs/node_conditions/node_condition_writer.h"
#include "sources/workloads/pod_watch.h"

namespace gpuwitness::agent {

// All that the agent does on a Kubernetes node. Each part has a thread, so neither the kubelet nor the API server
// delays health or the other.
class Kubernetes {
 public:
  Kubernetes(kube_api::Options options, const Tell& tell, const outputs::Picture& first)
      : options_(std::move(options)), pods_(options_, first.report->node, tell) {
    if (options_.plugin) plugin_.emplace(options_, tell, first);
    if (options_.api) announcer_.emplace(options_, tell, first);
  }

  // It never blocks.
  void show(const outputs::Picture& picture, bool incident_opened) {
    if (plugin_) plugin_->show(picture);
    if (announcer_) announcer_->show(picture);
    if (incident_opened) pods_.look_now();
  }

 private:
  kube_api::Options options_;
  workloads::PodWatch pods_;
  std::optional<node_conditions::Announcer> announcer_;
  std::optional<device_plugin::DevicePlugin> plugin_;
};

}  // namespace gpuwitness::agent
