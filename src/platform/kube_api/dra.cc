#include "platform/kube_api/dra.h"

#include "base/json_text.h"
#include "platform/net/url.h"

namespace gpuwitness::kube_api {

Result<> DraResource::find_version(ApiClient& api) {
  for (const char* version : {"v1", "v1beta2", "v1beta1", "v1alpha3"}) {
    const auto response =
        api.call({.path = fmt::format("/apis/resource.k8s.io/{}/{}?limit=1", version, plural_), .expected = {404}});
    if (!response) return propagate(response);
    if (response->status == 404) continue;
    version_ = version;
    return {};
  }
  return fail("the API server offers no {}; {}", plural_, advice_);
}

Result<> DraResource::list(ApiClient& api, const std::string& query, const ApiClient::JsonVisitor& visit) {
  if (version_.empty()) {
    if (auto found = find_version(api); !found) return found;
  }
  Result<> listed = api.list(path() + "?" + query, visit);
  if (!listed) version_.clear();
  return listed;
}

std::vector<DraDevice> read_slice(const Json& slice) {
  std::vector<DraDevice> devices;
  for (const Json& device : slice.value("/spec/devices"_json_pointer, Json::array())) {
    const Json attributes = device.value("basic", device).value("attributes", Json::object());  // "basic" is v1beta1's
    const auto text_of = [&](const char* key) { return attributes.value(key, Json::object()).value("string", ""); };
    devices.push_back({.pool = slice.value("/spec/pool/name"_json_pointer, std::string()),
                       .pool_generation = slice.value("/spec/pool/generation"_json_pointer, int64_t{0}),
                       .name = device.value("name", ""),
                       .gpu_uuid = text_of(attributes.contains("parentUUID") ? "parentUUID" : "uuid"),
                       .pci = text_of("resource.kubernetes.io/pciBusID")});
  }
  return devices;
}

Result<std::vector<DraDevice>> ResourceSlices::devices_of(ApiClient& api, const std::string& node) {
  std::vector<DraDevice> devices;
  std::map<std::string, int64_t> generations;  // by pool; only the latest counts
  const std::string selector = fmt::format("spec.nodeName={},spec.driver={}", node, kDraDriver);
  const auto listed = slices_.list(api, "fieldSelector=" + net::percent_encoded(selector), [&](const Json& slice) {
    for (DraDevice& device : read_slice(slice)) {
      generations[device.pool] = std::max(generations[device.pool], device.pool_generation);
      devices.push_back(std::move(device));
    }
  });
  if (!listed) return propagate(listed);
  std::erase_if(devices, [&](const DraDevice& device) { return device.pool_generation < generations[device.pool]; });
  return devices;
}

}  // namespace gpuwitness::kube_api
