#include "hardware/smi_command.h"

#include "core/text.h"
#include "os/files.h"
#include "os/root.h"

namespace gpuwitness::hardware {
namespace {

// A driver that is installed under a root of its own keeps its library there too. A host's or a driver container's
// root also has the C library that the program was made for, and links that are right only from inside.
std::optional<SmiCommand::Argv> under_root(const std::string& root) {
  for (const std::string_view folder : {"usr/bin", "bin", "usr/local/bin", "opt/bin"}) {
    const std::string program = os::join_path(os::join_path(root, folder), "nvidia-smi");
    if (os::has_entry(program) && os::can_enter(root)) return os::inside(root, {fmt::format("/{}/nvidia-smi", folder)});
    if (!os::exists(program)) continue;
    for (const std::string_view libraries :
         {"usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu", "usr/lib64", "lib64"}) {
      const std::string library = os::join_path(os::join_path(root, libraries), "libnvidia-ml.so.1");
      if (os::exists(library)) return SmiCommand::Argv{"env", "LD_PRELOAD=" + library, program};
    }
    return SmiCommand::Argv{program};
  }
  return std::nullopt;
}

}  // namespace

Result<SmiCommand> SmiCommand::locate(const std::string& path, const std::string& driver_root,
                                      const std::string& host_root) {
  if (!path.empty()) return SmiCommand({path});
  if (!driver_root.empty()) {
    if (auto program = under_root(driver_root)) return SmiCommand(std::move(*program));
    return fail("there is no usr/bin/nvidia-smi under {}", printable(driver_root));
  }
  if (const auto program = os::find_program("nvidia-smi")) return SmiCommand({*program});
  if (auto program = under_root(os::join_path(host_root, "run/nvidia/driver"))) return SmiCommand(std::move(*program));
  if (host_root == "/") return fail("nvidia-smi is not on PATH");
  if (auto program = under_root(host_root)) return SmiCommand(std::move(*program));
  return fail("nvidia-smi is not on PATH, nor under {}", printable(host_root));
}

std::string SmiCommand::target(std::optional<int> index) { return index ? fmt::format("gpu {}", *index) : "all"; }

os::Job SmiCommand::job(Question question, const std::vector<std::string>& fields, std::optional<int> index) const {
  Argv argv = program_;
  if (question == Question::kFieldList) {
    argv.emplace_back("--help-query-gpu");
  } else if (question == Question::kNvlinks) {
    argv.insert(argv.end(), {"nvlink", "-s"});
  } else if (question == Question::kList) {
    argv.emplace_back("-L");
  } else if (question == Question::kTopology) {
    argv.insert(argv.end(), {"topo", "-m"});
  } else {
    const std::string_view table = question == Question::kGpus        ? "gpu"
                                   : question == Question::kProcesses ? "compute-apps"
                                                                      : "remapped-rows";
    argv.insert(argv.end(), {fmt::format("--query-{}={}", table, join(fields, ",")), "--format=csv,noheader,nounits"});
  }
  if (index) argv.insert(argv.end(), {"-i", std::to_string(*index)});
  return {target(index), std::move(argv)};
}

}  // namespace gpuwitness::hardware
