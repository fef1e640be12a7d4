#pragma once

#include <map>

#include "model/host.h"

namespace gpuwitness::host {

// Looks through the node's processes. There can be thousands, so it does that rarely unless something is amiss. It
// never reads a process's memory or command line, which can block behind the driver. Not thread-safe.
class ProcessReader {
 public:
  explicit ProcessReader(const std::string& host_root);

  // Both give nothing where the node's processes cannot be seen, as from a container with its own /proc.
  std::optional<bool> fabric_manager_runs();
  // Those that have stood at one place in the driver since the call before. Of the processes `on_gpus` it looks at
  // every thread.
  std::optional<std::vector<StuckProcess>> stuck(bool thorough, const std::vector<int>& on_gpus);

 private:
  bool sees_all() const;

  std::string folder_;
  std::string fabric_manager_;  // its process id
  int round_ = 0;
  bool undecided_ = false;
  std::map<std::string, std::string> waiting_;  // by thread: how often it has been scheduled
};

}  // namespace gpuwitness::host
