#pragma once

#include <optional>
#include <set>
#include <string>

#include "base/time.h"
#include "model/enums.h"
#include "platform/net/url.h"

namespace gpuwitness::kube_api {

constexpr std::string_view kPluginSource = "device_plugin";

// The words are those of NVIDIA's plugin.
enum class ListStrategy : uint8_t { kEnvvar, kVolumeMounts, kCdiAnnotations, kCdiCri };
constexpr auto names_of(ListStrategy) { return name_list("envvar", "volume-mounts", "cdi-annotations", "cdi-cri"); }

enum class MigStrategy : uint8_t { kNone, kSingle, kMixed };
constexpr auto names_of(MigStrategy) { return name_list("none", "single", "mixed"); }

struct PluginOptions {
  std::set<ListStrategy> strategies = {ListStrategy::kEnvvar};
  std::string cdi_kind = "nvidia.com/gpu";
  bool by_index = false;  // containers are told indexes; the kubelet always gets UUIDs
  bool device_specs = false;
  std::string host_root = "/";
  std::string driver_root = "/run/nvidia/driver";  // as the node sees it
  MigStrategy mig = MigStrategy::kNone;
  int replicas = 1;
  bool rename_shared = false;
  bool by_memory = false;
};

struct ApiOptions {
  net::Url server;
  std::string credentials;  // a folder with the files token and ca.crt
};

struct Options {
  std::string kubelet_dir = "/var/lib/kubelet";
  Duration interval = 15s;
  std::optional<PluginOptions> plugin;
  std::optional<ApiOptions> api;
  std::string reboot_file;  // kured's sentinel; empty: none is written
  std::string boot;
};

}  // namespace gpuwitness::kube_api
