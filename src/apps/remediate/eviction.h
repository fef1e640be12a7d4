// Empties a node. It can be repeated at any time.
#pragma once

#include "apps/remediate/node.h"
#include "apps/remediate/options.h"

namespace gpuwitness::remediate {

struct Pod {
  std::string namespace_name;
  std::string name;
  std::string uid;
  bool leaving = false;
};

// Those that must go before a reboot: not a DaemonSet's, the kubelet's own, finished ones, or this controller's.
Result<std::vector<Pod>> pods_to_evict(kube_api::ApiClient& api, const Options& options, const Node& node, Time now);
// Gives the server's reason if it refuses, as for a disruption budget. It never deletes a pod.
Result<std::string> evict(kube_api::ApiClient& api, const Pod& pod);

}  // namespace gpuwitness::remediate
