#pragma once

#include <map>

#include "platform/kube_api/dra.h"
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
    std::optional<int> gpushare_index;  // the GPU that gpushare's own plugin chose for it
    bool is_stale = false;              // the next refresh() asks about it again
  };

  PodMetadataCache(kube_api::ApiOptions options, std::string node) : api_(std::move(options)), node_(std::move(node)) {}

  // Asks about what is new or stale in `devices`, and forgets what has left. Each request blocks for up to ten
  // seconds; before one about a pod, it gives up if `should_stop` says so.
  Result<> refresh(const std::vector<KubeletDevice>& devices, const std::function<bool()>& should_stop);
  // For when a pod may have been replaced by another of the same name. What is known stays in use until the refresh.
  void mark_all_stale();

  // Null if it is not known.
  const Pod* pod(const Workload& workload) const;
  // Empty if it is not known.
  std::string uuid_of_dra_device(const std::string& device) const;

 private:
  Result<> refresh_dra_devices(const std::vector<KubeletDevice>& devices);
  Result<Pod> fetch_pod(const Workload& workload);

  kube_api::ApiClient api_;
  kube_api::ResourceSlices slices_;
  std::string node_;
  std::map<std::string, Pod> pods_;               // by Workload::name()
  std::map<std::string, std::string> dra_uuids_;  // by the device's name
};

}  // namespace gpuwitness::workloads
