#include "kube/directory.h"

#include <algorithm>
#include <set>

#include "core/json_codec.h"
#include "core/text.h"

namespace gpuwitness::kube {
namespace {

struct Owner {
  std::string kind;
  std::string name;
  bool controller = false;
};
template <class F>
void fields(Owner& v, F& f) {
  f("kind", v.kind);
  f("name", v.name);
  f("controller", v.controller);
}

struct Annotations {
  std::string gpushare_index;
  std::string gpushare_assigned;
};
template <class F>
void fields(Annotations& v, F& f) {
  f("ALIYUN_COM_GPU_MEM_IDX", v.gpushare_index);
  f("ALIYUN_COM_GPU_MEM_ASSIGNED", v.gpushare_assigned);
}

struct Metadata {
  std::string uid;
  std::vector<Owner> owners;
  Annotations annotations;

  const Owner* controller() const {
    const auto found = std::ranges::find_if(owners, &Owner::controller);
    return found == owners.end() ? nullptr : &*found;
  }
};
template <class F>
void fields(Metadata& v, F& f) {
  f("uid", v.uid);
  f("ownerReferences", v.owners);
  f("annotations", v.annotations);
}

struct Object {
  Metadata metadata;
};
template <class F>
void fields(Object& v, F& f) {
  f("metadata", v.metadata);
}

// Empty for an object that is gone.
Result<Metadata> metadata_of(ApiClient& api, std::string_view group, const std::string& space, std::string_view plural,
                             const std::string& name) {
  const auto response = api.call({.path = fmt::format("/{}/namespaces/{}/{}/{}", group, os::percent_encoded(space),
                                                      plural, os::percent_encoded(name)),
                                  .only_metadata = true,
                                  .expected = {404}});
  if (!response) return pass_on(response);
  if (response->status == 404) return Metadata();
  auto object = from_json_text<Object>(response->body);
  if (!object) return api.unreadable(object.error().message);
  return std::move(object->metadata);
}

// A MIG device may come and go with its claim, and its parent stays.
void read_slice(const Json& slice, std::map<std::string, std::string>& uuids) {
  for (const Json& device : slice.value("/spec/devices"_json_pointer, Json::array())) {
    const std::string own = device.value("/attributes/uuid/string"_json_pointer, std::string());
    uuids[device.value("name", "")] = printable(device.value("/attributes/parentUUID/string"_json_pointer, own), 100);
  }
}

}  // namespace

Result<Directory::Pod> Directory::ask_about(const Workload& workload) {
  const auto own = metadata_of(api_, "api/v1", workload.space, "pods", workload.pod);
  if (!own) return pass_on(own);
  Pod pod{.uid = printable(own->uid, 64)};
  if (own->annotations.gpushare_assigned == "true")
    pod.gpushare_index = parse_integer<int>(own->annotations.gpushare_index);
  if (own->controller() == nullptr) return pod;
  Owner owner = *own->controller();
  if (owner.kind == "ReplicaSet") {
    const auto set = metadata_of(api_, "apis/apps/v1", workload.space, "replicasets", owner.name);
    if (!set) return pass_on(set);
    if (set->controller() != nullptr) owner = *set->controller();
  }
  pod.owner_kind = printable(owner.kind, 63);
  pod.owner = printable(owner.name, 253);
  return pod;
}

Result<> Directory::read_slices() {
  const std::string selector = fmt::format("spec.nodeName={},spec.driver={}", node_, kDraDriver);
  return api_.list(
      "/apis/resource.k8s.io/v1/resourceslices?fieldSelector=" + os::percent_encoded(selector),
      [&](const Json& slice) { read_slice(slice, dynamic_); }, true);
}

Result<> Directory::learn(const std::vector<HandedDevice>& devices, const std::function<bool()>& interrupted) {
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
      learnt = pass_on(told);
      continue;
    }
    Pod& entry = pods_[one.workload.name()];
    if (!told->uid.empty()) entry = std::move(*told);
    entry.current = true;
  }
  return learnt;
}

void Directory::doubt() {
  for (auto& [name, entry] : pods_) entry.current = false;
}

const Directory::Pod* Directory::pod(const Workload& workload) const {
  const auto found = pods_.find(workload.name());
  return found == pods_.end() ? nullptr : &found->second;
}

std::string Directory::uuid_of_dynamic(const std::string& device) const {
  const auto found = dynamic_.find(device);
  return found == dynamic_.end() ? "" : found->second;
}

}  // namespace gpuwitness::kube
