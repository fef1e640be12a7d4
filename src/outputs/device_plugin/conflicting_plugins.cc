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
constexpr std::string_view kRivalPrefixes[] = {"nvidia-gpu", "nvidia-mig",     "nvidia.sock",
                                               "nvidiaGPU",  "aliyungpushare", kSocketPrefix};

std::vector<std::string> live_sockets(const std::string& folder, const std::function<bool(std::string_view)>& wanted) {
  std::vector<std::string> sockets;
  for (const std::string& file : os::list_folder(folder).value_or(std::vector<std::string>())) {
    const std::string path = os::join_path(folder, file);
    if (wanted(file) && net::has_listener(path) == true) sockets.push_back(sanitize(path));
  }
  return sockets;
}

}  // namespace

std::string named_rival(const std::string& kubelet_dir, const std::function<bool(std::string_view)>& is_ours) {
  auto found = live_sockets(os::join_path(kubelet_dir, "device-plugins"), [&](std::string_view file) {
    return !is_ours(file) && std::ranges::any_of(kRivalPrefixes, [&](auto prefix) { return file.starts_with(prefix); });
  });
  if (found.empty()) {
    found = live_sockets(os::join_path(kubelet_dir, "plugins_registry"),
                         [](std::string_view file) { return file.starts_with("gpu.nvidia.com"); });
  }
  return found.empty() ? "" : found[0];
}

Result<std::string> UnnamedRival::find(const std::string& kubelet_dir, const DeviceList& offer,
                                       const std::function<bool(std::string_view)>& is_ours) {
  // The kubelet may still list what our own last run offered; only another live plugin makes it a rival's.
  const auto others = live_sockets(os::join_path(kubelet_dir, "device-plugins"),
                                   [&](std::string_view file) { return file != "kubelet.sock" && !is_ours(file); });
  workloads::PodResources kubelet(kubelet_dir);
  const auto offered =
      others.empty() || !kubelet.present() ? std::vector<workloads::HandedDevice>() : kubelet.offered();
  const auto is_live = [&](const std::string& socket) { return std::ranges::count(others, socket) > 0; };
  if (offered || !std::ranges::all_of(suspects_, is_live)) found_.clear();
  if (!offered && found_.empty()) return propagate(offered);
  if (!offered) return found_;
  suspects_ = others;
  std::set<std::string_view> uuids;
  for (const auto& [name, resource] : offer.resources) {
    for (const Device& device : resource.devices) uuids.insert(device.uuid);
  }
  for (const workloads::HandedDevice& one : *offered) {
    const auto is_in_id = [&](std::string_view uuid) { return contains(one.id, uuid); };
    if (offer.resources.contains(one.source) || std::ranges::any_of(uuids, is_in_id))
      return found_ = fmt::format("{}, on one of {}", one.source, join(others, ", "));
  }
  return "";
}

}  // namespace gpuwitness::device_plugin
