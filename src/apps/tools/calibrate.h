// `gpuwitness calibrate`: runs the operator's command, and records the conditions that the GPUs were under meanwhile.
#pragma once

#include <string>
#include <vector>

#include "apps/tools/profile_file.h"
#include "sources/gpu/options.h"

namespace gpuwitness::tools {

// Runs `argv` in the foreground while another thread observes, and blocks until it ends. Fails only if it cannot be
// started. It takes over SIGINT and SIGTERM to pass them on, so call it before any other thread starts.
Result<Conditions> run_under_observation(const std::vector<std::string>& argv, bool output_to_stderr,
                                         const gpu::Options& options);

// Counts one more observation. `previous` is the last one in which a GPU answered, or null.
void add_observation(Conditions& conditions, const Snapshot* previous, const Snapshot& snapshot);

// Stores the conditions in the profile. The power limit and mode become part of what is checked, each if all GPUs of
// the profiled model agree on it.
void add_conditions(ProfileFile& profile, Conditions conditions);

// Sentences on what may have distorted the measurement.
std::vector<std::string> warnings_about(const Conditions& conditions);

}  // namespace gpuwitness::tools
