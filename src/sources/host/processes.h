#pragma once

#include <map>

#include "model/host.h"
#include "platform/os/folder.h"

namespace gpuwitness::host {

// Looks through the node's processes. There can be thousands, so it does that rarely unless something is amiss. It
// never reads a process's memory or command line, which can block behind the driver.
//
// Not thread-safe.
class ProcessReader {
 public:
  explicit ProcessReader(const std::string& host_root);

  // Both give nothing where the node's processes cannot be seen, as from a container with its own /proc.
  std::optional<bool> fabric_manager_runs();
  // The processes that have not moved inside the driver since the call before; nothing while that is still unclear.
  // It looks at every thread of `gpu_pids`, and at those of another process only if its first thread is blocked.
  std::optional<std::vector<StuckProcess>> stuck(bool thorough, const std::vector<int>& gpu_pids);

 private:
  struct Scan {
    std::vector<StuckProcess> stuck;
    // Of each thread that waits in the driver, by its folder: "4711/task/4712".
    std::map<std::string, std::string> context_switches;
    bool is_conclusive = true;  // false if a thread was first seen waiting, or its place could not be read
  };

  Scan scan_processes(const os::Folder& proc, const std::vector<int>& gpu_pids) const;
  void scan_threads(const os::Folder& proc, const std::string& pid, const std::string& name, Scan& scan) const;
  bool had_waiting_thread(const std::string& pid) const;

  std::string folder_;
  std::optional<std::string> fabric_manager_pid_;
  int calls_since_regular_scan_ = 0;
  Scan last_scan_;
};

}  // namespace gpuwitness::host
