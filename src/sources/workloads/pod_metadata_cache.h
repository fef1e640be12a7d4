#pragma once

#include <map>

#include "platform/kube_api/api_client.h"
#include "sources/workloads/pod_resources.h"

namespace gpuwitness::workloads {

// What only the API server knows of the kubelet's devices: each pod's UID and owner, and which GPU a DRA device is.
// It asks once per pod and remembers, so a node at rest makes no call. Not thread-safe.
class PodMetadataCache {
 public:
  struct Pod {
    std::string uid;
    std::string owner_kind;
    std::string owner;
    std::optional<int> gpushare_index;  // where gpushare's own plugin put it
    bool current = true;
  };

  PodMetadataCache(kube_api::ApiOptions options, std::string node) : api_(std::move(options)), node_(std::move(node)) {}

  // Asks about what is new in `devices`, and forgets what has left. It ends early when `interrupted` says so.
  Result<> learn(const std::vector<HandedDevice>& devices, const std::function<bool()>& interrupted);
  // A pod may have been replaced by one of the same name.
  void doubt();

  // Null if it is not known.
  const Pod* pod(const Workload& workload) const;
  // Empty if it is not known.
  std::string uuid_of_dynamic(const std::string& device) const;

 private:
  Result<Pod> ask_about(const Workload& workload);
  Result<> read_slices();

  kube_api::ApiClient api_;
  std::string node_;
  std::map<std::string, Pod> pods_;
  std::map<std::string, std::string> dynamic_;
};

constexpr std::string_view kDraDriver = "gpu.nvidia.com";

}  // namespace gpuwitness::workloads
