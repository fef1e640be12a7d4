// The GPU-hours that the fleet lost in the last four weeks, and the GPUs that failed more than once.
#pragma once

#include "apps/gateway/fleet/filter.h"

namespace gpuwitness::gateway {

// One GPU, out of service under one incident.
struct Outage {
  std::string node;
  std::string cluster;
  FleetGpu gpu;
  FleetIncident cause;
  bool is_own_fault = false;  // and not one of its whole node
  double gpu_hours = 0;
  double off_gpu_hours = 0;      // as in Losses
  double drained_gpu_hours = 0;  // its share of those
};

struct Outages {
  struct Place {
    std::string node;
    std::string cluster;
    std::string pci;
  };

  Time at{};
  std::vector<Outage> all;              // by their start
  std::map<std::string, Place> places;  // by UUID: where each GPU that has failed more than once is now
  std::string warning;                  // why the answer is partial
};

struct LostHours {
  std::string name;
  double gpu_hours = 0;
};

struct Offender {
  std::string node;
  std::string pci;
  std::string uuid;
  int times = 0;
  double gpu_hours = 0;
  std::string cluster;
};

// The time that GPUs were out of service. Each list has the largest first.
struct Losses {
  Time at{};
  int days = 28;
  double gpu_hours = 0;
  std::vector<LostHours> by_code;
  std::vector<LostHours> by_model;
  std::vector<LostHours> by_driver;
  std::vector<Offender> repeat_offenders;
  double off_gpu_hours = 0;      // the part of `gpu_hours` in which the failed GPU's node was off
  double drained_gpu_hours = 0;  // beside `gpu_hours`: the node's other GPUs, while none of them worked
  std::string warning;           // why the answer is partial
};

// It blocks. A query that fails is an error.
Result<Outages> read_outages(const Prometheus& prometheus);

// Adds up the outages that match the filter. Its states, such as "silent", are those of the nodes now; only for them
// does it ask Prometheus, and block.
Result<Losses> sum_up(const Outages& outages, const Filter& filter, const Prometheus& prometheus);

}  // namespace gpuwitness::gateway
