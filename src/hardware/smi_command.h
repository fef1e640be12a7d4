// Every command line that the program gives nvidia-smi is made here, and all of them only read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/result.h"

namespace gpuwitness::hardware {

class SmiCommand {
 public:
  using Argv = std::vector<std::string>;

  // `path` and `driver_root` may be empty. It looks anew each time, as a driver can be installed later.
  static Result<SmiCommand> locate(const std::string& path, const std::string& driver_root,
                                   const std::string& host_root);

  Argv list_fields() const;
  // By index and never by UUID, which opens every GPU and so fails or hangs with the broken one.
  Argv query_gpus(const std::vector<std::string>& fields, std::optional<int> index) const;

 private:
  explicit SmiCommand(Argv program) : program_(std::move(program)) {}
  Argv with(Argv arguments, std::optional<int> index = std::nullopt) const;

  Argv program_;
};

}  // namespace gpuwitness::hardware
