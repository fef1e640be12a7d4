// Ranks the fleet's busy GPUs against their peers on all nodes, by the medians of the last few minutes.
#pragma once

#include "apps/gateway/prometheus/client.h"
#include "catalog/thresholds.h"

namespace gpuwitness::gateway {

struct RankedGpu {
  std::string node;
  std::string cluster;
  std::string pci;
  std::optional<int> index;
  std::string uuid;
  std::string model;
  std::string job;  // empty if the scheduler names none
  double clock_mhz = 0;
  double power_watts = 0;
  // Peers have the same model and power limit. They are those of its job, or if that has no others, all in the fleet.
  bool is_compared_within_job = false;
  int peers = 0;
  double clock_ratio = 1;  // to its peers' median
  double power_ratio = 1;
  bool slow = false;  // by the agent's own rule
};

struct Ranking {
  Time at{};
  std::vector<RankedGpu> gpus;  // those that have a peer: the slow ones first, then by rising clock ratio
  std::string warning;          // why the answer is partial
};

// Blocks. A query that fails is an error.
Result<Ranking> read_ranking(const Prometheus& prometheus, const catalog::Thresholds& thresholds);

}  // namespace gpuwitness::gateway
