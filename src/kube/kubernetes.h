#pragma once

#include "kube/announcer.h"
#include "kube/device_plugin.h"
#include "kube/pod_watch.h"

namespace gpuwitness::kube {

// All that the agent does on a Kubernetes node. Each part has a thread, so neither the kubelet nor the API server
// delays health or the other.
class Kubernetes {
 public:
  Kubernetes(Options options, const outlet::Tell& tell, const outlet::Picture& first)
      : options_(std::move(options)), pods_(options_, first.report->node, tell) {
    if (options_.plugin) plugin_.emplace(options_, tell, first);
    if (options_.api) announcer_.emplace(options_, tell, first);
  }

  // It never blocks.
  void show(const outlet::Picture& picture, bool incident_opened) {
    if (plugin_) plugin_->show(picture);
    if (announcer_) announcer_->show(picture);
    if (incident_opened) pods_.look_now();
  }

 private:
  Options options_;
  PodWatch pods_;
  std::optional<Announcer> announcer_;
  std::optional<DevicePlugin> plugin_;
};

}  // namespace gpuwitness::kube
