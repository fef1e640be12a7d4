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

// The folders under `root` that exist and may hold libraries.
std::vector<std::string> library_folders(const std::string& root) {
  std::vector<std::string> folders;
  for (const std::string_view name : kLibraryFolders) {
    if (std::string folder = os::join_path(root, name); os::is_folder(folder)) folders.push_back(std::move(folder));
  }
  return folders;
}

bool is_library(const std::string& root, const std::string& path) {
  // Debian's links are absolute, and so lead nowhere from outside their root.
  return os::exists(path) || (root != "/" && os::link_target(path).starts_with('/'));
}

// The loader may know of other folders, such as CUDA's own. It is not asked about the driver's libraries.
bool is_in_loader_cache(const std::string& root, const std::string& name) {
  if (name.starts_with("libcuda.") || name.starts_with("libnvidia-")) return false;
  const std::string cache = os::read_start(os::join_path(root, "etc/ld.so.cache"), 1 << 22).value_or("");
  return contains(cache, "/" + name + '\0');
}

// The folders that exist and may be the root of the driver's files, the likeliest first.
std::vector<std::string> driver_roots(const gpu::Options& options) {
  std::vector<std::string> roots = {options.driver_root, os::join_path(options.host_root, "run/nvidia/driver"),
                                    options.host_root};
  std::erase_if(roots, [](const std::string& root) { return root.empty() || !os::is_folder(root); });
  return roots;
}

// Nothing if no folder of libraries can be seen at all.
std::optional<bool> has_library(const gpu::Options& options, const std::string& name) {
  bool has_looked = false;
  for (const std::string& root : driver_roots(options)) {
    for (const std::string& folder : library_folders(root)) {
      has_looked = true;
      if (is_library(root, os::join_path(folder, name))) return true;
    }
    if (is_in_loader_cache(root, name)) return true;
  }
  return has_looked ? std::optional(false) : std::nullopt;
}

bool is_known_absent(const Part& part) { return !part.present.value_or(true); }

Part read_peermem(const std::string& root) {
  Part part{Check::kPeermem, "nvidia_peermem", has_module(root, "nvidia_peermem")};
  if (is_known_absent(part)) part.present = has_module(root, "nv_peer_mem");  // its forerunner
  part.required = is_known_absent(part) && is_loaded_at_boot(root, part.name);
  return part;
}

void add_modules(const gpu::Options& options, std::vector<Part>& parts) {
  for (const std::string& given : options.host.modules) {
    const std::string name = module_name(given);
    parts.push_back({Check::kModules, sanitize(name), has_module(options.host_root, name), true});
  }
}

void add_libraries(const gpu::Options& options, std::vector<Part>& parts) {
  const std::vector<std::string>& required = options.host.libraries;
  std::set<std::string> names(required.begin(), required.end());
  names.insert("libcuda.so.1");
  for (const std::string& name : names) {
    parts.push_back(
        {Check::kLibraries, sanitize(name), has_library(options, name), std::ranges::count(required, name) > 0});
  }
}

void add_sockets(const gpu::Options& options, std::vector<Part>& parts) {
  for (const auto& [name, socket] : kRuntimes) {
    parts.push_back({Check::kSockets, std::string(name), net::has_listener(os::join_path(options.host_root, socket))});
  }
  const std::string kubelet = os::join_path(options.host.kubelet_dir, "pod-resources/kubelet.sock");
  parts.push_back({Check::kSockets, "kubelet", net::has_listener(kubelet)});
}

}  // namespace

std::vector<Part> read_parts(const gpu::Options& options, bool has_ports) {
  std::vector<Part> parts;
  if (options.host.checks(Check::kPeermem) && has_ports) parts.push_back(read_peermem(options.host_root));
  if (options.host.checks(Check::kModules)) add_modules(options, parts);
  if (options.host.checks(Check::kLibraries)) add_libraries(options, parts);
  if (options.host.checks(Check::kSockets)) add_sockets(options, parts);
  return parts;
}

FabricMode read_fabric_mode(const gpu::Options& options) {
  for (const std::string& root : driver_roots(options)) {
    const auto settings = os::read_value(os::join_path(root, "usr/share/nvidia/nvswitch/fabricmanager.cfg"));
    if (!settings) continue;
    // 1 shares the switches among partitions, and 2 does the same for vGPUs.
    const bool has_partitions = std::ranges::any_of(split(*settings, "\n"), [](std::string_view line) {
      const std::string_view value = trim(before(after(line, "="), "#"));
      return trim(before(line, "=")) == "FABRIC_MODE" && (value == "1" || value == "2");
    });
    return has_partitions ? FabricMode::kPartitions : FabricMode::kWholeBoard;
  }
  return FabricMode::kWholeBoard;
}

}  // namespace gpuwitness::host
