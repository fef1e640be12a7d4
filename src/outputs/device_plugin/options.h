#pragma once

#include <set>
#include <string>

#include "base/enum_names.h"
#include "base/time.h"

namespace gpuwitness::device_plugin {

// How a container runtime is told which GPUs to add. Both enumerations are spelled as in NVIDIA's plugin.
enum class ListStrategy : uint8_t { kEnvvar, kVolumeMounts, kCdiAnnotations, kCdiCri };
constexpr auto names_of(ListStrategy) { return name_list("envvar", "volume-mounts", "cdi-annotations", "cdi-cri"); }

inline bool uses_cdi(const std::set<ListStrategy>& strategies) {
  return strategies.contains(ListStrategy::kCdiAnnotations) || strategies.contains(ListStrategy::kCdiCri);
}

enum class MigStrategy : uint8_t { kNone, kSingle, kMixed };
constexpr auto names_of(MigStrategy) { return name_list("none", "single", "mixed"); }

struct Options {
  std::set<ListStrategy> strategies;  // empty: those that the node's runtime honours
  std::string cdi_kind = "nvidia.com/gpu";
  bool by_index = false;  // containers get indexes; the kubelet always gets UUIDs
  bool device_specs = false;
  std::string host_root = "/";
  std::string driver_root = "/run/nvidia/driver";         // as the node sees it
  std::string toolkit_dir = "/usr/local/nvidia/toolkit";  // the GPU Operator's, as the node sees it
  MigStrategy mig = MigStrategy::kNone;
  int replicas = 1;
  bool rename_shared = false;
  bool by_memory = false;
  std::string kubelet_dir = "/var/lib/kubelet";
  Duration interval = 15s;  // the agent's; grace periods are multiples of it
};

}  // namespace gpuwitness::device_plugin
