#pragma once

#include <map>

#include "sources/gpu/nvidia_smi/gpu_query.h"

namespace gpuwitness::gpu {

// The readings that cost a call of their own: processes, NVLinks, the extra readings, and on older drivers remapped
// rows. Each call is made every few snapshots. In between, its readings are repeated with their original time.
//
// Not thread-safe.
class SlowReadings {
 public:
  // `main_query` decides how long a call may take. All three must outlive this.
  SlowReadings(const Options& options, os::Subprocess& subprocess, const GpuQuery& main_query)
      : options_(options), subprocess_(subprocess), main_query_(main_query) {}

  // Adds them to each GPU that has just answered the main query. `thorough` reads all but the extra ones now.
  // Blocks for up to one timeout for each call that is due.
  void add(const SmiCommand& smi, bool thorough, Snapshot& snapshot);

 private:
  struct Cache {
    std::string identity;  // the rest holds only for this boot, card, driver, MIG mode and fabric state
    std::optional<double> memory_used;
    Readings readings;
    std::vector<Process> processes;
    std::map<SmiQuery, int> failures_in_a_row;
  };

  // The state of one call of add().
  struct Round {
    std::vector<GpuSnapshot*> gpus;  // those that answered
    bool one_by_one = false;
    bool has_new_identity = false;
    bool memory_changed = false;
  };

  // What to do about one call in this round.
  enum class Step : uint8_t { kLeaveOut, kRepeatCached, kRun };

  class Response;

  Round begin_round(Snapshot& snapshot);
  Step regular_step(SmiQuery query, int period, const Round& round) const;
  Step extra_step(SmiQuery query, int period, const Round& round) const;
  void perform(Step step, const SmiCommand& smi, SmiQuery query, const Round& round);
  void run(const SmiCommand& smi, SmiQuery query, const Round& round);
  void update_cache(SmiQuery query, const Response& response, const GpuSnapshot& gpu);

  const Options& options_;
  os::Subprocess& subprocess_;
  const GpuQuery& main_query_;
  int regular_count_ = 0;  // of snapshots since the last thorough one
  int extra_count_ = 0;    // of all snapshots
  std::map<Pci, Cache> cache_;
};

}  // namespace gpuwitness::gpu
