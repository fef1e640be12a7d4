#include "sources/gpu/nvidia_smi/smi_command.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/files.h"
#include "platform/os/helpers.h"
#include "sources/gpu/nvidia_smi/columns.h"

namespace gpuwitness::gpu {
namespace {

struct CommandLine {
  SmiQuery query;
  std::string_view words;
};
// arguments_for() completes the last word where it ends in "=", and the list of GPM metrics.
constexpr CommandLine kCommandLines[] = {
    {SmiQuery::kFieldList, "--help-query-gpu"},
    {SmiQuery::kGpus, "--query-gpu="},
    {SmiQuery::kProcesses, "--query-compute-apps="},
    {SmiQuery::kRemappedRows, "--query-remapped-rows="},
    {SmiQuery::kNvlinks, "nvlink -s"},
    {SmiQuery::kEverything, "-q"},
    {SmiQuery::kList, "-L"},
    {SmiQuery::kTopology, "topo -m"},
    {SmiQuery::kNvlinkPeers, "nvlink -R"},
    {SmiQuery::kNvlinkErrors, "nvlink -e"},
    {SmiQuery::kPcieTraffic, "dmon -c 1 -s et"},
    {SmiQuery::kActivity, "dmon -c 2 -s u --gpm-metrics"},  // the first sample is empty
};

static_assert(std::size(kCommandLines) == names_of(SmiQuery{}).size());

std::string gpm_metric_list() {
  std::vector<std::string> numbers;
  for (const Column& column : columns(SmiQuery::kActivity)) numbers.push_back(std::to_string(column.gpm_metric));
  return join(numbers, ",");
}

std::vector<std::string> arguments_for(SmiQuery query, const std::vector<std::string>& fields) {
  const auto words = split(std::ranges::find(kCommandLines, query, &CommandLine::query)->words, " ");
  std::vector<std::string> arguments(words.begin(), words.end());
  if (arguments.back().ends_with('=')) {
    arguments.back() += join(fields, ",");
    arguments.emplace_back("--format=csv,noheader,nounits");
  }
  if (query == SmiQuery::kActivity) arguments.push_back(gpm_metric_list());
  return arguments;
}

// Bottlerocket before 1.35 and WSL2 have the last two.
constexpr std::string_view kProgramFolders[] = {
    "usr/bin", "bin", "usr/local/bin", "usr/sbin", "opt/bin", "usr/libexec/nvidia/tesla/bin", "usr/lib/wsl/lib"};
constexpr std::string_view kLibraryFolders[] = {
    "usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu", "usr/lib64", "lib64", "usr/lib/nvidia/tesla",
    "usr/lib/wsl/lib"};
// Below the host's root: the GPU Operator's driver container, the host itself, GKE's nodes and GKE's pods.
constexpr std::string_view kDriverRoots[] = {"run/nvidia/driver", "", "home/kubernetes/bin/nvidia", "usr/local/nvidia"};

// Run as root, nvidia-smi loads the module. That would undo an rmmod, or load it before whoever has its parameters.
bool module_is_known_absent(const std::string& host_root) {
  const auto has = [&](std::string_view path) { return os::exists(os::join_path(host_root, path)); };
  if (has("sys/module/nvidia")) {
    const auto state = os::read_value(os::join_path(host_root, "sys/module/nvidia/initstate"));
    return state == "coming" || state == "going";
  }
  // A Jetson and WSL2 have other modules, and a sandbox may show the driver and no module.
  if (has("proc/driver/nvidia") || has("sys/module/nvgpu") || has("sys/module/dxgkrnl") || has("dev/dxg") ||
      has("usr/lib/wsl/lib"))
    return false;
  const auto modules = os::list_folder(os::join_path(host_root, "sys/module"));
  return modules && !modules->empty();
}

}  // namespace

// A driver that is installed under a root of its own keeps its library there too. A host's or a driver container's
// root also has the C library that the program was made for, and links that are right only from inside.
std::optional<SmiCommand> SmiCommand::under_root(const std::string& root) {
  const bool is_own_root = os::real_path(root) == "/";
  for (const std::string_view folder : kProgramFolders) {
    const std::string program = os::join_path(os::join_path(root, folder), "nvidia-smi");
    if (!is_own_root && os::has_entry(program) && os::can_enter(root))
      return SmiCommand(os::inside(root, {fmt::format("/{}/nvidia-smi", folder)}), ErrorCode::kCannotRunInsideRoot,
                        root);
    if (!os::exists(program)) continue;
    for (const std::string_view libraries : kLibraryFolders) {
      const std::string library = os::join_path(os::join_path(root, libraries), "libnvidia-ml.so.1");
      if (os::exists(library)) return SmiCommand(os::with_library(library, program), ErrorCode::kCannotRunOutsideRoot);
    }
    return SmiCommand({program});
  }
  return std::nullopt;
}

Result<SmiCommand> SmiCommand::find(const std::string& path, const std::string& driver_root,
                                    const std::string& host_root) {
  if (!path.empty()) return SmiCommand({path});
  if (!driver_root.empty()) {
    if (auto command = under_root(driver_root)) return std::move(*command);
    return fail("there is no usr/bin/nvidia-smi under {}", sanitize(driver_root));
  }
  if (const auto program = os::find_program("nvidia-smi")) return SmiCommand({*program});
  for (const std::string_view root : kDriverRoots) {
    if (auto command = under_root(root.empty() ? host_root : os::join_path(host_root, root)))
      return std::move(*command);
  }
  if (host_root == "/") return fail("nvidia-smi is not on PATH");
  return fail(ErrorCode::kDriverNotInstalled, "nvidia-smi is not on PATH, nor under {}", sanitize(host_root));
}

Result<SmiCommand> SmiCommand::locate(const std::string& path, const std::string& driver_root,
                                      const std::string& host_root) {
  auto command = find(path, driver_root, host_root);
  if (command && module_is_known_absent(host_root))
    return fail(ErrorCode::kDriverNotLoaded, "the NVIDIA kernel module is not loaded, so nvidia-smi is not run");
  return command;
}

std::string SmiCommand::target(std::optional<int> index) { return index ? fmt::format("gpu {}", *index) : "all"; }

os::Job SmiCommand::job(SmiQuery query, const std::vector<std::string>& fields, std::optional<int> index) const {
  Argv argv = program_;
  for (std::string& argument : arguments_for(query, fields)) argv.push_back(std::move(argument));
  if (index) argv.insert(argv.end(), {"-i", std::to_string(*index)});
  return {.target = target(index), .argv = std::move(argv), .logs_arguments = true};
}

}  // namespace gpuwitness::gpu
