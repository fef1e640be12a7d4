// `gpuwitness calibrate`: runs the operator's command, and records the conditions that the GPUs were under meanwhile.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "apps/tools/profile_file.h"
#include "platform/os/fd.h"
#include "sources/gpu/options.h"

namespace gpuwitness::tools {

// Runs the command, passes on the signals that `terminated` brings, and gives its exit status.
using Runner = std::function<Result<int>(const os::Fd& terminated)>;

// Has `run` run `argv` while another thread observes, and calls `on_snapshot` if that is set. Fails only if the command
// cannot be started. It takes over SIGINT and SIGTERM, so call it while no other thread runs.
Result<Conditions> run_under_observation(const std::vector<std::string>& argv, const gpu::Options& options,
                                         const Runner& run,
                                         const std::function<void(const Snapshot&)>& on_snapshot = {});

// Counts one more observation. `previous` is the last one in which a GPU answered, or null.
void add_observation(Conditions& conditions, const Snapshot* previous, const Snapshot& snapshot);

// Stores the conditions in the profile. The power limit and mode become part of what is checked, each if all GPUs of
// the profiled model agree on it.
void add_conditions(ProfileFile& profile, Conditions conditions);

// Sentences on what may have distorted the measurement.
std::vector<std::string> warnings_about(const Conditions& conditions);

}  // namespace gpuwitness::tools
