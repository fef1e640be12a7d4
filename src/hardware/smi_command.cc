#include "hardware/smi_command.h"

#include <algorithm>

#include "core/text.h"
#include "os/files.h"
#include "os/helpers.h"

namespace gpuwitness::hardware {
namespace {

struct Fixed {
  Question question;
  std::string_view words;
};
constexpr Fixed kFixed[] = {
    {Question::kFieldList, "--help-query-gpu"},
    {Question::kNvlinks, "nvlink -s"},
    {Question::kEverything, "-q"},
    {Question::kList, "-L"},
    {Question::kTopology, "topo -m"},
    {Question::kNvlinkPeers, "nvlink -R"},
    {Question::kNvlinkErrors, "nvlink -e"},
    {Question::kPcieTraffic, "dmon -c 1 -s et"},
    {Question::kActivity, "dmon -c 2 -s u --gpm-metrics 1,3,4,5,10,11,12,13"},  // the first sample is empty
};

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
      if (os::exists(library)) return os::with_library(library, program);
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
  if (const auto* fixed = std::ranges::find(kFixed, question, &Fixed::question); fixed != std::end(kFixed)) {
    for (const std::string_view word : split(fixed->words, " ")) argv.emplace_back(word);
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
