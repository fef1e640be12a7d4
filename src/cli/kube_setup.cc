#include "cli/kube_setup.h"

#include "base/text.h"
#include "platform/os/files.h"

namespace gpuwitness::cli {
namespace {

constexpr int kMaxReplicas = 256;

Result<kube_api::PluginOptions> plugin_options(const Arguments& arguments) {
  kube_api::PluginOptions options{.strategies = {},
                                  .cdi_kind = std::string(trim(arguments.text("cdi-kind"))),
                                  .device_specs = arguments.is_on("pass-device-specs"),
                                  .host_root = arguments.text("host-root"),
                                  .replicas = parse_integer<int>(arguments.text("replicas")).value_or(0),
                                  .rename_shared = arguments.is_on("rename-shared"),
                                  .by_memory = arguments.is_on("share-memory")};
  if (const std::string given = arguments.text("driver-root"); !given.empty()) {
    const bool below = options.host_root != "/" && given.starts_with(options.host_root);
    options.driver_root = below ? given.substr(options.host_root.size()) : given;
  }
  const auto strategies = arguments.choices("device-list-strategy", all_names<kube_api::ListStrategy>());
  if (!strategies) return propagate(strategies);
  if (strategies->empty()) return fail("device-list-strategy needs a value, such as envvar");
  for (const std::string& word : *strategies) options.strategies.insert(*from_name<kube_api::ListStrategy>(word));
  const auto ids = arguments.choice("device-id-strategy", {"uuid", "index"});
  if (!ids) return propagate(ids);
  options.by_index = *ids == "index";
  const auto mig = arguments.choice("mig-strategy", all_names<kube_api::MigStrategy>());
  if (!mig) return propagate(mig);
  options.mig = *from_name<kube_api::MigStrategy>(*mig);
  if (options.replicas < 1 || options.replicas > kMaxReplicas) return fail("replicas takes 1 to {}", kMaxReplicas);
  if (split(options.cdi_kind, "/").size() != 2 || options.cdi_kind.find_first_of("=, ") != std::string::npos)
    return fail("cdi-kind takes VENDOR/CLASS, such as nvidia.com/gpu");
  const bool by_mig = options.mig != kube_api::MigStrategy::kNone;
  if (options.by_memory && (options.replicas > 1 || by_mig))
    return fail(
        "share-memory cannot go with replicas or a mig-strategy, which would hand the same memory out twice; choose "
        "one");
  if ((options.by_memory || by_mig) && arguments.is_on("no-hardware-probe"))
    return fail(
        "only nvidia-smi knows the memory and the MIG devices; leave out no-hardware-probe, or offer whole GPUs");
  return options;
}

}  // namespace

Result<kube_api::ApiOptions> api_options(const Arguments& arguments) {
  std::string server = arguments.text("kube-api");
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
  return kube_api::ApiOptions{std::move(*url), arguments.text("kube-credentials")};
}

std::vector<std::string_view> kube_option_names() {
  return {"kubelet-dir",       "kubernetes",           "kube-api",           "kube-credentials",
          "device-plugin",     "device-list-strategy", "device-id-strategy", "cdi-kind",
          "pass-device-specs", "mig-strategy",         "replicas",           "rename-shared",
          "share-memory",      "reboot-file"};
}

Result<kube_api::Options> kube_options(const Arguments& arguments) {
  kube_api::Options options{.kubelet_dir = arguments.text("kubelet-dir"),
                            .interval = arguments.duration("interval").value_or(0ms),
                            .reboot_file = arguments.text("reboot-file"),
                            .boot = os::boot_id(arguments.text("host-root"))};
  auto plugin = plugin_options(arguments);
  if (!plugin) return propagate(plugin);
  if (arguments.is_on("device-plugin")) options.plugin = std::move(*plugin);
  if (arguments.is_on("kubernetes") || (arguments.is_set("kube-api") && !arguments.is_set("kubernetes"))) {
    auto api = api_options(arguments);
    if (!api) return propagate(api);
    options.api = std::move(*api);
  }
  return options;
}

}  // namespace gpuwitness::cli
