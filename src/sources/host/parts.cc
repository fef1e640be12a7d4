#include <algorithm>
#include <set>

#include "platform/net/sockets.h"
#include "platform/os/files.h"
#include "sources/host/readers.h"

namespace gpuwitness::host {
namespace {

constexpr std::string_view kLibraryFolders[] = {
    "usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu", "usr/lib64", "usr/lib", "usr/local/lib", "lib64"};
// Docker's own socket is left alone, since connecting to it can start Docker.
constexpr std::pair<std::string_view, std::string_view> kRuntimes[] = {
    {"containerd", "run/containerd/containerd.sock"},
    {"containerd of k3s", "run/k3s/containerd/containerd.sock"},
    {"CRI-O", "run/crio/crio.sock"}};

std::string module_name(std::string_view text) {
  std::string name(trim(text));
  std::ranges::replace(name, '-', '_');
  return name;
}

std::optional<bool> has_module(const std::string& root, const std::string& name) {
  if (!os::is_folder(os::join_path(root, "sys/module"))) return std::nullopt;
  return os::exists(os::join_path(root, "sys/module/" + name));
}

bool is_loaded_at_boot(const std::string& root, std::string_view name) {
  const std::string folder = os::join_path(root, "etc/modules-load.d");
  std::string text = os::read_value(os::join_path(root, "etc/modules")).value_or("");
  for (const std::string& file : os::list_folder(folder).value_or(std::vector<std::string>())) {
    if (file.ends_with(".conf")) text += "\n" + os::read_value(os::join_path(folder, file)).value_or("");
  }
  return std::ranges::count(split(text, "\n"), name, module_name) > 0;
}

std::optional<bool> has_library(const gpu::Options& options, const std::string& name) {
  bool looked = false;
  for (const std::string& root :
       {options.driver_root, os::join_path(options.host_root, "run/nvidia/driver"), options.host_root}) {
    for (const std::string_view libraries : kLibraryFolders) {
      const std::string folder = os::join_path(root, libraries);
      if (root.empty() || !os::is_folder(folder)) continue;
      looked = true;
      // Debian's links are absolute, and so lead nowhere from outside their root.
      const std::string path = os::join_path(folder, name);
      if (os::exists(path) || (root != "/" && os::link_target(path).starts_with('/'))) return true;
    }
    // The loader may know of other folders, such as CUDA's own.
    if (root.empty() || name.starts_with("libcuda.") || name.starts_with("libnvidia-")) continue;
    const std::string cache = os::read_start(os::join_path(root, "etc/ld.so.cache"), 1 << 22).value_or("");
    if (contains(cache, "/" + name + '\0')) return true;
  }
  return looked ? std::optional(false) : std::nullopt;
}

}  // namespace

std::vector<Part> read_parts(const gpu::Options& options, bool has_ports) {
  const std::string& root = options.host_root;
  const gpu::HostOptions& host = options.host;
  std::vector<Part> parts;
  if (host.checks(Check::kPeermem) && has_ports) {
    Part& part = parts.emplace_back(Part{Check::kPeermem, "nvidia_peermem", has_module(root, "nvidia_peermem")});
    if (part.present == false) part.present = has_module(root, "nv_peer_mem");  // its forerunner
    part.required = part.present == false && is_loaded_at_boot(root, part.name);
  }
  for (const std::string& given : host.modules) {
    const std::string name = module_name(given);
    if (host.checks(Check::kModules)) parts.push_back({Check::kModules, sanitize(name), has_module(root, name), true});
  }
  std::set<std::string> libraries(host.libraries.begin(), host.libraries.end());
  libraries.insert("libcuda.so.1");
  for (const std::string& name : host.checks(Check::kLibraries) ? libraries : std::set<std::string>()) {
    parts.push_back(
        {Check::kLibraries, sanitize(name), has_library(options, name), std::ranges::count(host.libraries, name) > 0});
  }
  if (host.checks(Check::kSockets)) {
    for (const auto& [name, socket] : kRuntimes)
      parts.push_back({Check::kSockets, std::string(name), net::has_listener(os::join_path(root, socket))});
    parts.push_back(
        {Check::kSockets, "kubelet", net::has_listener(os::join_path(host.kubelet_dir, "pod-resources/kubelet.sock"))});
  }
  return parts;
}

}  // namespace gpuwitness::host
