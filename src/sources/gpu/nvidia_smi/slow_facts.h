#pragma once

#include <map>

#include "sources/gpu/nvidia_smi/gpu_query.h"

namespace gpuwitness::gpu {

// The facts that cost a call of their own and change slowly: processes, NVLinks, and on older drivers remapped
// rows. They are asked every few observations, and keep their own time in between. Not thread-safe.
class SlowFacts {
 public:
  SlowFacts(const Options& options, os::Subprocess& subprocess) : options_(options), subprocess_(subprocess) {}

  // Adds them to each GPU that has just answered `query`. `thorough` asks for all of them now.
  void add(const SmiCommand& smi, const GpuQuery& query, bool thorough, Snapshot& snapshot);

 private:
  struct Known {
    std::string identity;  // what was learnt holds for this boot, card, driver, MIG mode and fabric state
    std::optional<double> memory_used;
    Readings readings;
    std::vector<Process> processes;
    std::map<SmiQuery, int> failures;
  };

  void ask(const SmiCommand& smi, const GpuQuery& query, bool one_by_one, SmiQuery question,
           const std::vector<GpuSnapshot*>& gpus);

  const Options& options_;
  os::Subprocess& subprocess_;
  int round_ = 0;
  int extra_round_ = 0;
  std::map<Pci, Known> known_;
};

}  // namespace gpuwitness::gpu
