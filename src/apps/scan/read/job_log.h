#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "apps/scan/finding.h"

namespace gpuwitness::scan {

// Finds the errors of CUDA, NCCL and Slurm that point to hardware, and on which host and rank each happened. It never
// blocks. Not thread-safe.
class JobLog {
 public:
  // Each line that matters has one of these; see Prefilter.
  static std::vector<std::string_view> needles();

  // `date` is the line's own, if a logger gave it one. Returns whether only a job's log has such a line.
  bool read(std::string_view text, std::string_view date, uint64_t number);
  // One for each error and rank, in the order of their first lines.
  std::vector<Hint> finish();

 private:
  // A job can have many communicators. Only in the largest is a rank the job's own.
  struct Placement {
    int ranks = 0;
    std::string host;
    std::string process;  // "host:pid"
  };

  void learn_placement(const std::string& line);
  void place(int rank, Placement placement);

  struct Found {
    Hint hint;
    std::string process;
    std::optional<int> task;  // from srun --label
  };
  std::vector<Found> found_;
  std::map<std::tuple<std::string_view, std::string, std::optional<int>>, size_t> positions_;  // in `found_`
  std::map<int, Placement> placements_;                                                        // by rank
  std::map<int, std::string> tasks_;  // the hosts of those that srun saw fail
  std::string reported_host_;         // in torchrun's report, whose next line has the rank
};

}  // namespace gpuwitness::scan
