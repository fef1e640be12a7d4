#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "platform/os/fd.h"

namespace gpuwitness::os {

// Runs the user's own command with this process's terminal and input, and blocks until it ends. Returns its exit
// status, or 128 plus the signal. `terminated` comes from catch_termination(), and its signals are passed on.
Result<int> run_in_foreground(const std::vector<std::string>& argv, bool output_to_stderr, const Fd& terminated);

}  // namespace gpuwitness::os
