#pragma once

#include <set>

#include "model/host.h"
#include "platform/os/subprocess.h"
#include "sources/gpu/options.h"

namespace gpuwitness::host {

// Lists the node's disks and network mounts, and has a child ask each for its size. A thread that hung in a mount
// would keep the agent from ever ending; a child holds nothing of ours, and no second one follows it. Not thread-safe.
class MountReader {
 public:
  MountReader(const gpu::Options& options, int cancel_fd) : options_(options), subprocess_(cancel_fd) {}

  // Blocks for up to two timeouts.
  std::optional<std::vector<Mount>> read();

 private:
  struct Entry {
    Mount mount;
    std::string path;    // as it must be opened
    std::string device;  // differs after it is mounted anew
  };

  std::vector<Entry> list(std::string_view table) const;
  void ask(const std::vector<std::vector<Entry*>>& groups);

  const gpu::Options& options_;
  os::Subprocess subprocess_;
  std::set<std::string> suspects_;  // by device; these are asked one by one
};

}  // namespace gpuwitness::host
