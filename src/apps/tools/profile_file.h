// The file that `profile` and `calibrate` write and `--profile` reads. Users keep these files, so every later release
// must read them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/document.h"
#include "model/profile.h"
#include "model/snapshot.h"

namespace gpuwitness::tools {

// How one GPU fared while the measured command ran.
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

// The conditions under which the measured command ran.
struct Conditions {
  std::vector<std::string> command;  // only the program's name: its arguments can hold secrets
  int exit_status = 0;
  Time started{};
  Time ended{};
  int observations = 0;
  int failed_observations = 0;
  std::vector<GpuConditions> gpus;
  std::vector<Change> changes;
  int changes_left_out = 0;
};

// A profile, with a record for people of how it was made.
struct ProfileFile : Profile {
  int format = 1;
  std::vector<std::string> filled;  // the keys that came from observation, and not from the operator
  std::optional<Conditions> conditions;
};

// Reads the fields that are checked, and skips the record. An error names the line.
Result<Profile> read_profile(const Document& document);

}  // namespace gpuwitness::tools
