#pragma once

#include "model/fact_sink.h"
#include "platform/os/worker.h"
#include "sources/workloads/options.h"
#include "sources/workloads/pod_metadata_cache.h"

namespace gpuwitness::workloads {

// Polls the kubelet from a thread of its own, and sends health which pod holds which GPU. On a machine without a
// kubelet it sends nothing. The destructor waits for a request in progress.
class PodWatch {
 public:
  PodWatch(const Options& options, const std::string& node, FactSink send_fact);

  // Polls at once, and asks the API server about every pod again, as when an incident has opened. Any thread may call
  // it, and it never blocks.
  void refresh() { worker_.wake(); }

 private:
  void run();
  void poll();
  // Sends the allocations if they have changed. `complete` says that the kubelet has just confirmed them.
  void send_allocations(bool complete);

  Duration poll_interval_;
  bool expects_kubelet_;  // by the options, or because its socket has been seen
  FactSink send_fact_;
  SourceStatusReporter kubelet_status_;
  SourceStatusReporter metadata_status_;
  PodResources kubelet_;
  std::optional<PodMetadataCache> metadata_;
  std::vector<KubeletDevice> devices_;
  std::optional<Duration> last_answered_at_;  // an uptime
  std::optional<Allocations> last_sent_;
  os::Worker worker_;
};

}  // namespace gpuwitness::workloads
