#pragma once

#include <thread>

#include "model/fact_sink.h"
#include "platform/os/event.h"
#include "sources/workloads/options.h"
#include "sources/workloads/pod_metadata_cache.h"

namespace gpuwitness::workloads {

// Tells health which pod holds which GPU, from a thread of its own. On a machine without a kubelet it says nothing.
class PodWatch {
 public:
  PodWatch(const Options& options, const std::string& node, FactSink send_fact);
  ~PodWatch() { stop_.set(); }

  // An incident has opened. Thread-safe.
  void look_now() { asked_.set(); }

 private:
  void run();
  void look();
  void publish(bool current);

  Duration every_;
  bool expected_;
  FactSink send_fact_;
  SourceStatusReporter kubelet_link_;
  SourceStatusReporter owners_link_;
  PodResources kubelet_;
  std::optional<PodMetadataCache> metadata_;
  std::vector<HandedDevice> devices_;
  std::optional<Duration> heard_at_;
  std::optional<Allocations> told_;
  os::Event asked_;
  os::Event stop_;
  std::jthread thread_;
};

}  // namespace gpuwitness::workloads
