#include "outputs/device_plugin/toolkit.h"

#include "base/text.h"
#include "platform/os/files.h"
#include "platform/os/helpers.h"

namespace gpuwitness::device_plugin {
namespace {

constexpr std::string_view kValidations = "/run/nvidia/validations";
constexpr std::string_view kOwnSpecFile = "/run/cdi/gpuwitness.json";
// The Operator's toolkit writes it while CDI is on.
constexpr std::string_view kManagementSpecFile = "/run/cdi/management.nvidia.com-gpu.yaml";
// A reboot empties /run. For this long, any toolkit folder shows that the Operator's pods are still to come.
constexpr Duration kOperatorStartTime = 15min;

// Where this process sees a path of the node.
std::string seen_at(const Options& options, std::string_view path) {
  return os::join_path(options.host_root, path.substr(1));
}

std::string validation_file(const Options& options, std::string_view name) {
  return os::join_path(seen_at(options, kValidations), name);
}

std::optional<std::string> toolkit_config(const Options& options) {
  const std::string path = seen_at(options, options.toolkit_dir + "/.config/nvidia-container-runtime/config.toml");
  const auto text = os::read_file(path, 1 << 16);
  return text ? std::optional(*text) : std::nullopt;
}

// With CDI on, the Operator puts its runtime into this mode, and no longer makes it the default.
bool is_in_cdi_mode(std::string_view config) { return contains(config, "mode = \"cdi\""); }

// The node's path of nvidia-ctk.
std::optional<std::string> find_ctk(const Options& options) {
  for (const std::string& folder : {options.toolkit_dir, std::string("/usr/bin"), std::string("/usr/local/bin")}) {
    if (os::has_entry(seen_at(options, folder + "/nvidia-ctk"))) return folder + "/nvidia-ctk";
  }
  return std::nullopt;
}

// The Operator's validator notes where it has found the driver and its device nodes.
std::vector<std::string> driver_flags(const Options& options) {
  const std::string noted = os::read_value(validation_file(options, "driver-ready")).value_or("");
  const auto value_of = [&](std::string_view key) { return std::string(before(after(noted, key), "\n")); };
  std::string driver_root = value_of("NVIDIA_DRIVER_ROOT=");
  std::string dev_root = value_of("NVIDIA_DEV_ROOT=");
  if (driver_root.empty()) {
    const auto entries = os::list_folder(options.host_root + options.driver_root);
    if (!entries || entries->empty()) return {};
    driver_root = options.driver_root;
    dev_root = os::exists(options.host_root + driver_root + "/dev/nvidiactl") ? driver_root : "/";
  }
  std::vector<std::string> flags = {"--driver-root=" + driver_root};
  if (!dev_root.empty() && dev_root != driver_root) flags.push_back("--dev-root=" + dev_root);
  return flags;
}

}  // namespace

std::string toolkit_validation(const Options& options) {
  return os::file_identity(validation_file(options, "toolkit-ready"));
}

bool is_toolkit_installed(const Options& options) { return toolkit_config(options).has_value(); }

std::string why_toolkit_is_not_ready(const Options& options, Duration uptime) {
  if (!toolkit_validation(options).empty()) return "";
  if (os::exists(seen_at(options, kValidations))) {
    return fmt::format(
        "the GPU Operator has not written {0}/toolkit-ready. Look at its validator's pod on this node; if the Operator "
        "is gone, remove {0}",
        kValidations);
  }
  const auto config = toolkit_config(options);
  if (!config || (uptime >= kOperatorStartTime && !is_in_cdi_mode(*config))) return "";
  return fmt::format("the GPU Operator has not set up its toolkit since the boot. If the Operator is gone, remove {}",
                     sanitize(options.toolkit_dir));
}

std::set<ListStrategy> honoured_strategies(const Options& options) {
  using enum ListStrategy;
  if (!os::exists(seen_at(options, kValidations))) return {kEnvvar};
  if (const auto config = toolkit_config(options))
    return is_in_cdi_mode(*config) ? std::set{kCdiAnnotations, kCdiCri} : std::set{kEnvvar};
  // The toolkit is in another folder, or is being installed anew.
  if (os::exists(seen_at(options, kManagementSpecFile))) return {kCdiAnnotations, kCdiCri};
  // The toolkit is the node's own, and its runtime may honour either. Where CDI works, it resets the variable.
  return find_ctk(options) ? std::set{kEnvvar, kCdiAnnotations, kCdiCri} : std::set{kEnvvar};
}

bool ignores_variable(const Options& options) {
  const std::string config = toolkit_config(options).value_or("");
  return os::exists(seen_at(options, kValidations)) && is_in_cdi_mode(config) &&
         contains(config, "default-kind = \"management.nvidia.com/gpu\"");
}

std::optional<std::vector<std::string>> generate_command(const Options& options,
                                                         const std::vector<std::string>& devices) {
  const auto program = find_ctk(options);
  if (!program) return std::nullopt;
  // It must see the node's paths as the runtime does. It cannot print the specification instead, since that takes a
  // writable /tmp.
  const bool enters_root = os::real_path(options.host_root) != "/" && os::can_enter(options.host_root);
  const auto path_of = [&](std::string_view path) { return enters_root ? std::string(path) : seen_at(options, path); };
  std::vector<std::string> argv = {path_of(*program),
                                   "cdi",
                                   "generate",
                                   "--output=" + path_of(kOwnSpecFile),
                                   fmt::format("--vendor={}", before(kOwnCdiKind, "/")),
                                   "--device-name-strategy=uuid"};
  for (std::string& flag : driver_flags(options)) argv.push_back(std::move(flag));
  if (const std::string hook = os::parent_of(*program) + "/nvidia-cdi-hook"; os::has_entry(seen_at(options, hook)))
    argv.push_back("--nvidia-cdi-hook-path=" + hook);
  for (const std::string& device : devices) argv.push_back("--device-id=" + device);
  return enters_root ? os::inside(options.host_root, argv) : argv;
}

}  // namespace gpuwitness::device_plugin
