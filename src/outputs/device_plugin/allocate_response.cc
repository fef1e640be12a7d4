#include "outputs/device_plugin/allocate_response.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/files.h"

namespace gpuwitness::device_plugin {
namespace {

constexpr std::string_view kListFolder = "/var/run/nvidia-container-devices";

// The devices that `ids` name, in the node's order. Several shares of one GPU or MIG device count as one.
Result<std::vector<const Device*>> distinct_devices(const Resource& resource, const std::vector<std::string>& ids) {
  std::map<std::string_view, const Device*> by_uuid;
  for (const std::string& id : ids) {
    const Device* device = resource.find(id);
    if (device == nullptr) return fail("{} is no device of {} on this node", sanitize(id, 100), resource.name);
    if (!device->healthy) {
      return fail("{} has just left service; gpuwitness status on the node says why", resource.gpus[device->gpu].name);
    }
    by_uuid.emplace(device->uuid, device);
  }
  std::vector<const Device*> devices;
  devices.reserve(by_uuid.size());
  for (const auto& [uuid, device] : by_uuid) devices.push_back(device);
  std::ranges::sort(devices);
  return devices;
}

void add_names(const Resource& resource, const std::vector<const Device*>& devices, const Options& options,
               AllocateResponse& response) {
  using enum ListStrategy;
  std::vector<std::string> names;
  std::vector<std::string> cdi_names;
  for (const Device* device : devices) {
    names.push_back(resource.name_for_runtime(*device, options));
    cdi_names.push_back(device->cdi_name);
  }
  // The variable must be set even if only CDI is used, since CUDA images set it to "all".
  std::string& visible = response.variables["NVIDIA_VISIBLE_DEVICES"] = "void";
  if (resource.strategies.contains(kEnvvar)) visible = join(names, ",");
  if (resource.strategies.contains(kVolumeMounts)) {
    visible = kListFolder;
    for (const std::string& device : names)
      response.mounts.push_back({os::join_path(kListFolder, device), "/dev/null"});
  }
  if (resource.strategies.contains(kCdiAnnotations)) {
    // A container with two resources gets two annotations, whose keys must differ.
    const std::string list = join(cdi_names, ",");
    response.annotations[fmt::format("cdi.k8s.io/gpuwitness_{:016x}", stable_hash(list))] = list;
  }
  if (resource.strategies.contains(kCdiCri)) response.cdi_devices = std::move(cdi_names);
}

// With these, a container keeps its access when its cgroup is rewritten. A driver container has the device nodes in its
// own /dev.
void add_device_nodes(const std::set<int>& minors, const Options& options, AllocateResponse& response) {
  const std::string& host_root = options.host_root;
  const std::string root = os::exists(host_root + options.driver_root + "/dev/nvidiactl") ? options.driver_root : "";
  std::vector<std::string> nodes = {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools",
                                    "/dev/nvidia-modeset"};
  for (const int minor : minors) nodes.push_back(fmt::format("/dev/nvidia{}", minor));
  for (const std::string& node : nodes) {
    const std::string on_host = root + node;
    if (os::exists(host_root + on_host)) response.device_nodes.push_back({node, on_host});
  }
}

}  // namespace

Result<AllocateResponse> make_allocate_response(const Resource& resource, const std::vector<std::string>& ids,
                                                const Options& options) {
  const auto devices = distinct_devices(resource, ids);
  if (!devices) return propagate(devices);
  if (devices->empty()) return fail("no device of {} was asked for", resource.name);
  AllocateResponse response;
  if (resource.by_memory()) {
    if (devices->size() > 1) {
      return fail(
          "no single GPU of this node has {} GiB free, and a request for {} cannot span GPUs; ask for less, "
          "or run the pod on another node",
          ids.size(), resource.name);
    }
    const Device& device = *devices->front();
    if (const auto index = resource.gpus[device.gpu].index)
      response.variables["ALIYUN_COM_GPU_MEM_IDX"] = std::to_string(*index);
    response.variables["ALIYUN_COM_GPU_MEM_CONTAINER"] = std::to_string(ids.size());
    response.variables["ALIYUN_COM_GPU_MEM_DEV"] =
        std::to_string(std::ranges::count(resource.devices, device.gpu, &Device::gpu));
  }
  std::set<int> minors;
  for (const Device* device : *devices) {
    if (const auto minor = resource.gpus[device->gpu].minor) minors.insert(*minor);
  }
  add_names(resource, *devices, options, response);
  const bool only_cdi = !resource.strategies.contains(ListStrategy::kEnvvar) &&
                        !resource.strategies.contains(ListStrategy::kVolumeMounts);
  if (options.device_specs && !only_cdi) add_device_nodes(minors, options, response);
  return response;
}

}  // namespace gpuwitness::device_plugin
