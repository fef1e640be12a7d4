// Finds the folders that hold the logs of different clusters, whose hosts can share names. Not thread-safe.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "apps/scan/saved_log.h"

namespace gpuwitness::scan {

// The folders and the file of a path, as far as they can name a machine.
using Trail = std::vector<std::string>;

// Two folders are clusters if each has the same kernel log of a host of the same name, as prod/gpu-17/kern.log and
// lab/gpu-17/kern.log do. They are not if one is inside the other, or if only a number tells them apart, since one
// machine's logs are often sorted by age in those ways.
class Clusters {
 public:
  // `folder` is where the log is, without the name of its host and what follows that.
  void add(SavedLog& log, Trail folder);
  // Call it once, after the last add() and before the functions below.
  void find();

  // "prod/" for a trail in that cluster, and empty for one in none.
  std::string prefix_of(const Trail& trail) const;
  // Says so in the logs where kernel logs of several folders count as one machine's.
  void note_assumptions() const;

 private:
  struct Entry {
    SavedLog* log;
    Trail folder;
  };

  void compare(const std::vector<Trail>& sorted_folders);

  std::vector<Entry> entries_;
  std::set<Trail> clusters_;
};

}  // namespace gpuwitness::scan
