// Every command line that the program gives nvidia-smi is made here, and all of them only read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/enums.h"
#include "platform/os/subprocess.h"

namespace gpuwitness::gpu {

enum class SmiQuery : uint8_t {
  kFieldList,
  kGpus,
  kProcesses,
  kRemappedRows,
  kNvlinks,
  kList,
  kTopology,
  kNvlinkPeers,
  kNvlinkErrors,
  kPcieTraffic,
  kActivity,
  kEverything
};
constexpr auto names_of(SmiQuery) {
  return name_list("field list", "GPUs", "processes", "remapped rows", "NVLinks", "MIG devices", "topology",
                   "NVLink peers", "NVLink errors", "PCIe traffic", "activity", "full report");
}

class SmiCommand {
 public:
  using Argv = std::vector<std::string>;

  // `path` and `driver_root` may be empty. It looks anew each time, as a driver can be installed later. It fails
  // while the kernel module is known to be absent.
  static Result<SmiCommand> locate(const std::string& path, const std::string& driver_root,
                                   const std::string& host_root);

  // One GPU is chosen by index and never by UUID, which opens every GPU and so fails or hangs with the broken one.
  os::Job job(SmiQuery question, const std::vector<std::string>& fields, std::optional<int> index) const;
  // What Subprocess keeps one stuck child for.
  static std::string target(std::optional<int> index);
  // The root folder that the program sees.
  const std::string& root() const { return root_; }

 private:
  explicit SmiCommand(Argv program, std::string root = "/") : program_(std::move(program)), root_(std::move(root)) {}

  static Result<SmiCommand> find(const std::string& path, const std::string& driver_root, const std::string& host_root);
  static std::optional<SmiCommand> under_root(const std::string& root);

  Argv program_;
  std::string root_;
};

}  // namespace gpuwitness::gpu
