#pragma once

#include <functional>

#include "hardware/options.h"
#include "health/judge.h"

namespace gpuwitness::agent {

// What the agent would find if it started now with no memory: the kernel log to its end, then one observation.
// It stores nothing. `on_event` sees every kernel event of this boot.
Report look_once(const std::string& kernel_log, const hardware::Options& hardware, const health::Settings& settings,
                 const std::function<void(const KernelEvent&)>& on_event, uint64_t& lines);

}  // namespace gpuwitness::agent
