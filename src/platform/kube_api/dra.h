// The API of dynamic resource allocation (DRA), whose versions differ from one Kubernetes release to the next.
#pragma once

#include "platform/kube_api/api_client.h"

namespace gpuwitness::kube_api {

constexpr std::string_view kDraDriver = "gpu.nvidia.com";

// One of the API's kinds, in the newest version that the server offers. Not thread-safe.
class DraResource {
 public:
  // `advice` is the next step for a server that has no such kind. Both must be literals.
  DraResource(std::string_view plural, std::string_view advice) : plural_(plural), advice_(advice) {}

  // As ApiClient::list(). It looks for the version first, and again after a failure, since the server may be upgraded.
  Result<> list(ApiClient& api, const std::string& query, const ApiClient::JsonVisitor& visit);

  // These two hold after a list() that worked.
  std::string api_version() const { return "resource.k8s.io/" + version_; }
  std::string path() const { return fmt::format("/apis/{}/{}", api_version(), plural_); }

 private:
  Result<> find_version(ApiClient& api);

  std::string_view plural_;
  std::string_view advice_;
  std::string version_;  // empty: not known
};

// A GPU or MIG device that NVIDIA's DRA driver publishes. Its strings are not sanitized.
struct DraDevice {
  std::string pool;
  int64_t pool_generation = 0;
  std::string name;
  std::string gpu_uuid;  // for a MIG device its parent's, since it may itself come and go with its claim
  std::string pci;       // only newer drivers give it
};

// Throws where the JSON has another shape.
std::vector<DraDevice> read_slice(const nlohmann::ordered_json& slice);

// Reads the ResourceSlices of NVIDIA's driver. Not thread-safe.
class ResourceSlices {
 public:
  Result<std::vector<DraDevice>> devices_of(ApiClient& api, const std::string& node);

 private:
  DraResource slices_{"resourceslices", "enable DRA on it"};
};

}  // namespace gpuwitness::kube_api
