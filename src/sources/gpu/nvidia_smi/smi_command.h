// Every command line that the program gives nvidia-smi is made here, and all of them only read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "platform/os/subprocess.h"
#include "sources/gpu/nvidia_smi/smi_query.h"

namespace gpuwitness::gpu {

// Where nvidia-smi is and how to start it. It runs nothing itself.
class SmiCommand {
 public:
  using Argv = std::vector<std::string>;

  // `path` and `driver_root` may be empty. It searches the file system each time, as a driver can be installed later.
  // It fails while the kernel module is known to be absent.
  static Result<SmiCommand> locate(const std::string& path, const std::string& driver_root,
                                   const std::string& host_root);

  // `fields` is for the queries that print CSV. Without `index` it asks about all GPUs. One GPU is never chosen by
  // UUID, as that opens every GPU, and so fails or hangs with a broken one.
  os::Job job(SmiQuery query, const std::vector<std::string>& fields, std::optional<int> index) const;
  // The Job::target of a call about this GPU, or about all. Subprocess allows one stuck child for each.
  static std::string target(std::optional<int> index);
  // The root folder that the program sees.
  const std::string& root() const { return root_; }
  // What it means if a job exits with 127, as it does when the program cannot be started.
  ErrorCode start_failure() const { return start_failure_; }

 private:
  explicit SmiCommand(Argv program, ErrorCode start_failure = ErrorCode::kOther, std::string root = "/")
      : program_(std::move(program)), start_failure_(start_failure), root_(std::move(root)) {}

  static Result<SmiCommand> find(const std::string& path, const std::string& driver_root, const std::string& host_root);
  static std::optional<SmiCommand> under_root(const std::string& root);

  Argv program_;
  ErrorCode start_failure_;
  std::string root_;
};

}  // namespace gpuwitness::gpu
