#include "cli/kube_setup.h"

#include "base/text.h"
#include "platform/os/files.h"

namespace gpuwitness::cli {
namespace {

constexpr int kMaxReplicas = 256;

// The container runtime needs the host's own path for what this process sees below `host_root`.
std::string path_on_host(const std::string& path, const std::string& host_root) {
  const bool is_below_root = host_root != "/" && path.starts_with(host_root);
  return is_below_root ? path.substr(host_root.size()) : path;
}

Result<> check_plugin_options(const device_plugin::Options& options, bool probes_hardware) {
  if (options.replicas < 1 || options.replicas > kMaxReplicas) return fail("replicas takes 1 to {}", kMaxReplicas);
  if (split(options.cdi_kind, "/").size() != 2 || options.cdi_kind.find_first_of("=, ") != std::string::npos)
    return fail("cdi-kind takes VENDOR/CLASS, such as nvidia.com/gpu");
  if (!options.toolkit_dir.starts_with('/'))
    return fail("toolkit-dir takes a whole path on the node, such as /usr/local/nvidia/toolkit");
  const bool offers_mig = options.mig != device_plugin::MigStrategy::kNone;
  if (options.by_memory && (options.replicas > 1 || offers_mig)) {
    return fail(
        "share-memory cannot go with replicas or a mig-strategy, which would hand the same memory out twice; choose "
        "one");
  }
  if ((options.by_memory || offers_mig) && !probes_hardware) {
    return fail(
        "only nvidia-smi knows the memory and the MIG devices; leave out no-hardware-probe, or offer whole GPUs");
  }
  return {};
}

// Empty for "auto".
Result<std::set<device_plugin::ListStrategy>> list_strategies(const Arguments& arguments) {
  std::vector<std::string> known = all_names<device_plugin::ListStrategy>();
  known.emplace_back("auto");
  const auto words = arguments.choices(opt::kDeviceListStrategy, known);
  if (!words) return propagate(words);
  if (words->empty()) return fail("device-list-strategy needs a value, such as auto");
  std::set<device_plugin::ListStrategy> strategies;
  for (const std::string& word : *words) {
    if (const auto strategy = from_name<device_plugin::ListStrategy>(word)) {
      strategies.insert(*strategy);
    } else if (words->size() > 1) {
      return fail("device-list-strategy takes auto alone, or a list without it");
    }
  }
  return strategies;
}

Result<device_plugin::Options> plugin_options(const Arguments& arguments) {
  device_plugin::Options options{.cdi_kind = std::string(trim(arguments.text(opt::kCdiKind))),
                                 .device_specs = arguments.is_on(opt::kPassDeviceSpecs),
                                 .host_root = arguments.text(opt::kHostRoot),
                                 .toolkit_dir = arguments.text(opt::kToolkitDir),
                                 .replicas = arguments.number(opt::kReplicas).value_or(0),
                                 .rename_shared = arguments.is_on(opt::kRenameShared),
                                 .by_memory = arguments.is_on(opt::kShareMemory),
                                 .kubelet_dir = arguments.text(opt::kKubeletDir),
                                 .interval = arguments.duration(opt::kInterval).value_or(0ms)};
  if (arguments.is_set(opt::kDriverRoot))
    options.driver_root = path_on_host(arguments.text(opt::kDriverRoot), options.host_root);
  const auto strategies = list_strategies(arguments);
  if (!strategies) return propagate(strategies);
  options.strategies = *strategies;
  const auto ids = arguments.choice(opt::kDeviceIdStrategy, {"uuid", "index"});
  if (!ids) return propagate(ids);
  options.by_index = *ids == "index";
  const auto mig = arguments.choice<device_plugin::MigStrategy>(opt::kMigStrategy);
  if (!mig) return propagate(mig);
  options.mig = *mig;
  const auto checked = check_plugin_options(options, /*probes_hardware=*/!arguments.is_on(opt::kNoHardwareProbe));
  if (!checked) return propagate(checked);
  return options;
}

// --kube-api implies --kubernetes, unless that is set to false.
bool uses_api_server(const Arguments& arguments) {
  return arguments.is_set(opt::kKubernetes) ? arguments.is_on(opt::kKubernetes) : arguments.is_set(opt::kKubeApi);
}

}  // namespace

Result<kube_api::ApiOptions> api_options(const Arguments& arguments) {
  std::string server = arguments.text(opt::kKubeApi);
  if (server.empty()) {
    const auto host = os::environment("KUBERNETES_SERVICE_HOST");
    if (!host)
      return fail("this is no pod, as KUBERNETES_SERVICE_HOST is not set; name the API server with --kube-api");
    const auto port = parse_integer<uint16_t>(os::environment("KUBERNETES_SERVICE_PORT").value_or(""));
    server = "https://" + net::Address{*host, port.value_or(443)}.text();
  }
  auto url = net::parse_url(server);
  if (!url) return fail("kube-api: {}", url.error().message);
  if (!url->tls) return fail("kube-api takes an https:// address, since it is sent a token");
  return kube_api::ApiOptions{std::move(*url), arguments.text(opt::kKubeCredentials)};
}

OptionList kube_option_list() {
  return {&opt::kKubeletDir,   &opt::kKubernetes,         &opt::kKubeApi,          &opt::kKubeCredentials,
          &opt::kDevicePlugin, &opt::kDeviceListStrategy, &opt::kDeviceIdStrategy, &opt::kCdiKind,
          &opt::kToolkitDir,   &opt::kPassDeviceSpecs,    &opt::kMigStrategy,      &opt::kReplicas,
          &opt::kRenameShared, &opt::kShareMemory,        &opt::kRebootFile};
}

Result<agent::KubernetesOptions> kube_options(const Arguments& arguments) {
  const Duration interval = arguments.duration(opt::kInterval).value_or(0ms);
  agent::KubernetesOptions options{.pods = {.kubelet_dir = arguments.text(opt::kKubeletDir), .interval = interval}};
  auto plugin = plugin_options(arguments);
  if (!plugin) return propagate(plugin);
  if (arguments.is_on(opt::kDevicePlugin)) options.plugin = std::move(*plugin);
  if (uses_api_server(arguments)) {
    auto api = api_options(arguments);
    if (!api) return propagate(api);
    options.pods.api = *api;
    options.conditions = {.api = *api,
                          .interval = interval,
                          .reboot_file = arguments.text(opt::kRebootFile),
                          .boot = os::boot_id(arguments.text(opt::kHostRoot))};
  }
  options.pods.expects_kubelet = options.plugin || options.conditions;
  return options;
}

}  // namespace gpuwitness::cli
