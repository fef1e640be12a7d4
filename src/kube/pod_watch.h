#pragma once

#include <thread>

#include "kube/directory.h"
#include "outlet/link.h"

namespace gpuwitness::kube {

// Tells health which pod holds which GPU, from a thread of its own. On a machine without a kubelet it says nothing.
class PodWatch {
 public:
  PodWatch(const Options& options, const std::string& node, outlet::Tell tell);
  ~PodWatch() { stop_.raise(); }

  // An incident has opened. Thread-safe.
  void look_now() { asked_.raise(); }

 private:
  void run();
  void look();
  void publish(bool current);

  Duration every_;
  bool expected_;
  outlet::Tell tell_;
  outlet::Link kubelet_link_;
  outlet::Link owners_link_;
  PodResources kubelet_;
  std::optional<Directory> directory_;
  std::vector<HandedDevice> devices_;
  std::optional<Duration> heard_at_;
  std::optional<Holdings> told_;
  os::Signal asked_;
  os::Signal stop_;
  std::jthread thread_;
};

}  // namespace gpuwitness::kube
