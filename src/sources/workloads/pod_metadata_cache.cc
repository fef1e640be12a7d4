#include "sources/workloads/pod_metadata_cache.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "sources/workloads/objects.h"

namespace gpuwitness::workloads {
namespace {

// Empty for an object that is gone.
Result<Metadata> fetch_metadata(kube_api::ApiClient& api, std::string_view group, const std::string& namespace_name,
                                std::string_view plural, const std::string& name) {
  const auto response =
      api.call({.path = fmt::format("/{}/namespaces/{}/{}/{}", group, net::percent_encoded(namespace_name), plural,
                                    net::percent_encoded(name)),
                .only_metadata = true,
                .expected = {404}});
  if (!response) return propagate(response);
  if (response->status == 404) return Metadata();
  auto metadata = read_metadata(response->body);
  if (!metadata) return api.unreadable(metadata.error().message);
  return metadata;
}

}  // namespace

Result<PodMetadataCache::Pod> PodMetadataCache::fetch_pod(const Workload& workload) {
  const auto metadata = fetch_metadata(api_, "api/v1", workload.namespace_name, "pods", workload.pod);
  if (!metadata) return propagate(metadata);
  Pod pod{.uid = sanitize(metadata->uid, 64), .gpushare_index = metadata->gpushare_index};
  if (!metadata->controller) return pod;
  Owner owner = *metadata->controller;
  if (owner.kind == "ReplicaSet") {
    const auto replica_set = fetch_metadata(api_, "apis/apps/v1", workload.namespace_name, "replicasets", owner.name);
    if (!replica_set) return propagate(replica_set);
    owner = replica_set->controller.value_or(owner);
  }
  pod.owner_kind = sanitize(owner.kind, 63);
  pod.owner = sanitize(owner.name, 253);
  return pod;
}

Result<> PodMetadataCache::refresh_dra_devices(const std::vector<KubeletDevice>& devices) {
  std::set<std::string> allocated;
  for (const KubeletDevice& device : devices) {
    if (device.is_dra) allocated.insert(device.id);
  }
  std::erase_if(dra_uuids_, [&](const auto& entry) { return !allocated.contains(entry.first); });
  if (dra_uuids_.size() == allocated.size()) return {};
  const auto listed = slices_.devices_of(api_, node_);
  if (!listed) return propagate(listed);
  for (const kube_api::DraDevice& device : *listed) dra_uuids_[device.name] = sanitize(device.gpu_uuid, 100);
  // A device that no slice has is remembered as unknown, so that it is not asked about again.
  for (const std::string& device : allocated) dra_uuids_.try_emplace(device);
  return {};
}

Result<> PodMetadataCache::refresh(const std::vector<KubeletDevice>& devices,
                                   const std::function<bool()>& should_stop) {
  std::set<std::string> pod_names;
  for (const KubeletDevice& device : devices) pod_names.insert(device.workload.name());
  std::erase_if(pods_, [&](const auto& entry) { return !pod_names.contains(entry.first); });
  // It goes on after an error, so that one refusal does not leave the other pods without an owner.
  Result<> result = refresh_dra_devices(devices);
  for (const KubeletDevice& device : devices) {
    if (const Pod* known = pod(device.workload); known != nullptr && !known->is_stale) continue;
    if (should_stop()) break;
    auto fetched = fetch_pod(device.workload);
    if (!fetched) {
      result = propagate(fetched);
      continue;
    }
    Pod& entry = pods_[device.workload.name()];
    const bool was_deleted = fetched->uid.empty();
    if (!was_deleted) entry = std::move(*fetched);
    entry.is_stale = false;
  }
  return result;
}

void PodMetadataCache::mark_all_stale() {
  for (auto& [name, entry] : pods_) entry.is_stale = true;
}

const PodMetadataCache::Pod* PodMetadataCache::pod(const Workload& workload) const {
  const auto found = pods_.find(workload.name());
  return found == pods_.end() ? nullptr : &found->second;
}

std::string PodMetadataCache::uuid_of_dra_device(const std::string& device) const {
  const auto found = dra_uuids_.find(device);
  return found == dra_uuids_.end() ? "" : found->second;
}

}  // namespace gpuwitness::workloads
