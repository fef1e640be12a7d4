#include "sources/workloads/pod_metadata_cache.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "sources/workloads/objects.h"

namespace gpuwitness::workloads {
namespace {

// Empty for an object that is gone.
Result<Metadata> metadata_of(kube_api::ApiClient& api, std::string_view group, const std::string& namespace_name,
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

Result<PodMetadataCache::Pod> PodMetadataCache::ask_about(const Workload& workload) {
  const auto own = metadata_of(api_, "api/v1", workload.namespace_name, "pods", workload.pod);
  if (!own) return propagate(own);
  Pod pod{.uid = sanitize(own->uid, 64), .gpushare_index = own->gpushare_index};
  if (!own->controller) return pod;
  Owner owner = *own->controller;
  if (owner.kind == "ReplicaSet") {
    const auto set = metadata_of(api_, "apis/apps/v1", workload.namespace_name, "replicasets", owner.name);
    if (!set) return propagate(set);
    owner = set->controller.value_or(owner);
  }
  pod.owner_kind = sanitize(owner.kind, 63);
  pod.owner = sanitize(owner.name, 253);
  return pod;
}

Result<> PodMetadataCache::read_slices() {
  const std::string selector = fmt::format("spec.nodeName={},spec.driver={}", node_, kDraDriver);
  return api_.list("/apis/resource.k8s.io/v1/resourceslices?fieldSelector=" + net::percent_encoded(selector),
                   slice_reader(dynamic_), true);
}

Result<> PodMetadataCache::learn(const std::vector<HandedDevice>& devices, const std::function<bool()>& interrupted) {
  std::set<std::string> pods;
  std::set<std::string> dynamic;
  for (const HandedDevice& one : devices) {
    pods.insert(one.workload.name());
    if (one.dynamic) dynamic.insert(one.id);
  }
  std::erase_if(pods_, [&](const auto& entry) { return !pods.contains(entry.first); });
  std::erase_if(dynamic_, [&](const auto& entry) { return !dynamic.contains(entry.first); });
  // One refusal must not leave the other pods without an owner.
  Result<> learnt;
  if (dynamic_.size() < dynamic.size()) {
    learnt = read_slices().map([&] {
      for (const std::string& device : dynamic) dynamic_.try_emplace(device);
    });
  }
  for (const HandedDevice& one : devices) {
    if (const Pod* known = pod(one.workload); known != nullptr && known->current) continue;
    if (interrupted()) break;
    auto told = ask_about(one.workload);
    if (!told) {
      learnt = propagate(told);
      continue;
    }
    Pod& entry = pods_[one.workload.name()];
    if (!told->uid.empty()) entry = std::move(*told);
    entry.current = true;
  }
  return learnt;
}

void PodMetadataCache::doubt() {
  for (auto& [name, entry] : pods_) entry.current = false;
}

const PodMetadataCache::Pod* PodMetadataCache::pod(const Workload& workload) const {
  const auto found = pods_.find(workload.name());
  return found == pods_.end() ? nullptr : &found->second;
}

std::string PodMetadataCache::uuid_of_dynamic(const std::string& device) const {
  const auto found = dynamic_.find(device);
  return found == dynamic_.end() ? "" : found->second;
}

}  // namespace gpuwitness::workloads
