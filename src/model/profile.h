// What a measurement or a qualification was made on, and under which conditions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/document.h"
#include "model/snapshot.h"

namespace gpuwitness {

struct GpuConditions {
  Pci pci;
  std::string uuid;
  std::string model;
  // As last observed.
  std::optional<double> power_limit_watts;
  std::optional<double> max_sm_clock_mhz;
  std::string power_mode;
  // Over the whole run.
  std::optional<double> lowest_sm_clock_mhz;
  std::optional<double> highest_sm_clock_mhz;
  std::vector<std::string> throttle_reasons;
  int observations = 0;
  int throttled_observations = 0;
};

struct Conditions {
  std::vector<std::string> command;
  int exit_status = 0;
  Time started{};
  Time ended{};
  int observations = 0;
  int failed_observations = 0;
  std::vector<GpuConditions> gpus;
  std::vector<Change> changes;
  int changes_left_out = 0;
};

struct Profile {
  int format = 1;
  // Empty or absent: not known, and so not checked.
  std::string device_name;
  std::string driver_version;
  std::string compute_capability;
  std::optional<int> memory_mib;
  std::optional<int> gpu_count;
  std::optional<double> power_limit_watts;  // these two only from calibrate
  std::string power_mode;
  std::vector<std::string> filled;
  std::optional<Conditions> conditions;
};

// The fields that are checked; `filled` and `conditions` are a record for people. An error names the line.
Result<Profile> read_profile(const Document& document);

// Fills the fields that are still empty from `gpu`, one of `gpus`, and names them in `filled`.
void fill_profile(Profile& profile, const GpuSnapshot& gpu, const std::vector<GpuSnapshot>& gpus);

// Takes one more observation into `conditions`. `previous` is the last one in which a GPU answered.
void add_observation(Conditions& conditions, const Snapshot* previous, const Snapshot& snapshot);

// Whether something holds the clock down; an idle GPU's low clock is not that.
bool is_throttled(const Readings& readings);

}  // namespace gpuwitness
