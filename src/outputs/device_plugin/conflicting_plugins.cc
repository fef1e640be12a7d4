#include "outputs/device_plugin/conflicting_plugins.h"

#include <algorithm>

#include "base/text.h"
#include "outputs/device_plugin/endpoint.h"
#include "platform/net/sockets.h"
#include "platform/os/files.h"
#include "sources/workloads/pod_resources.h"

namespace gpuwitness::device_plugin {
namespace {

// NVIDIA's and its forks, GKE's, gpushare, and a second agent.
constexpr std::string_view kConflictingSocketPrefixes[] = {"nvidia-gpu", "nvidia-mig",     "nvidia.sock",
                                                           "nvidiaGPU",  "aliyungpushare", kSocketPrefix};

std::vector<std::string> live_sockets(const std::string& folder, const std::function<bool(std::string_view)>& wanted) {
  std::vector<std::string> sockets;
  for (const std::string& file : os::list_folder(folder).value_or(std::vector<std::string>())) {
    const std::string path = os::join_path(folder, file);
    if (wanted(file) && net::has_listener(path).value_or(false)) sockets.push_back(sanitize(path));
  }
  return sockets;
}

// The first of `devices` that is one of our GPUs, or has the name of one of our resources. Null if there is none.
const workloads::KubeletDevice* first_overlap(const std::vector<workloads::KubeletDevice>& devices,
                                              const DeviceList& ours) {
  std::set<std::string_view> uuids;
  for (const auto& [name, resource] : ours.resources) {
    for (const Device& device : resource.devices) uuids.insert(device.uuid);
  }
  for (const workloads::KubeletDevice& device : devices) {
    const auto is_in_id = [&](std::string_view uuid) { return contains(device.id, uuid); };
    if (ours.resources.contains(device.source) || std::ranges::any_of(uuids, is_in_id)) return &device;
  }
  return nullptr;
}

}  // namespace

std::string find_conflict_by_socket_name(const std::string& kubelet_dir, const IsOwnSocket& is_own) {
  auto found = live_sockets(os::join_path(kubelet_dir, "device-plugins"), [&](std::string_view file) {
    return !is_own(file) &&
           std::ranges::any_of(kConflictingSocketPrefixes, [&](auto prefix) { return file.starts_with(prefix); });
  });
  if (found.empty()) {
    found = live_sockets(os::join_path(kubelet_dir, "plugins_registry"),
                         [](std::string_view file) { return file.starts_with("gpu.nvidia.com"); });
  }
  return found.empty() ? "" : found[0];
}

Result<std::string> ConflictByDevices::find(const std::string& kubelet_dir, const DeviceList& ours,
                                            const IsOwnSocket& is_own) {
  const auto other_sockets = live_sockets(os::join_path(kubelet_dir, "device-plugins"), [&](std::string_view file) {
    return file != "kubelet.sock" && !is_own(file);
  });
  // The kubelet may still list the devices of our own last run. They are a conflict only if another plugin is live.
  workloads::PodResources kubelet(kubelet_dir);
  const bool should_ask = !other_sockets.empty() && kubelet.socket_exists();
  const auto allocatable = should_ask ? kubelet.allocatable() : std::vector<workloads::KubeletDevice>();
  if (!allocatable) {
    const auto is_live = [&](const std::string& socket) { return std::ranges::count(other_sockets, socket) > 0; };
    if (!std::ranges::all_of(suspect_sockets_, is_live)) last_conflict_.clear();
    if (last_conflict_.empty()) return propagate(allocatable);
    return last_conflict_;
  }
  suspect_sockets_ = other_sockets;
  const workloads::KubeletDevice* overlap = first_overlap(*allocatable, ours);
  last_conflict_ =
      overlap == nullptr ? "" : fmt::format("{}, on one of {}", overlap->source, join(other_sockets, ", "));
  return last_conflict_;
}

}  // namespace gpuwitness::device_plugin
