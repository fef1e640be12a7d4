#pragma once

#include <map>
#include <set>

#include "model/host.h"
#include "platform/os/subprocess.h"
#include "sources/gpu/options.h"

namespace gpuwitness::host {

// Lists the node's disks and network mounts, and has a child ask each for its size. A thread that hung in a mount
// would keep the agent from ever ending. A child can be abandoned, and no other is started for its mount meanwhile.
//
// Not thread-safe.
class MountReader {
 public:
  // `options` must outlive it. Waiting for a child ends early when `cancel_fd` becomes readable.
  MountReader(const gpu::Options& options, int cancel_fd) : options_(options), subprocess_(cancel_fd) {}

  // Blocks for up to two timeouts. Gives nothing if the table of mounts cannot be read.
  std::optional<std::vector<Mount>> read();

 private:
  struct Entry {
    Mount mount;
    std::string path;    // as it must be opened
    std::string device;  // its number, "98:0", which differs after it is mounted anew
  };

  using Group = std::vector<Entry*>;  // the mounts that one child asks

  std::map<std::string, Entry> parse_table(std::string_view table) const;
  std::vector<Entry> select(std::string_view table) const;
  void ask(const std::vector<Group>& groups);
  void store_output(const os::Output& output, const Group& group);

  const gpu::Options& options_;
  os::Subprocess subprocess_;
  std::string last_table_;          // it is long and seldom changes, so it is parsed only when it does
  std::vector<Entry> selected_;     // from `last_table_`, without any answer
  std::set<std::string> suspects_;  // the devices that may hang, which are asked one by one
};

}  // namespace gpuwitness::host
