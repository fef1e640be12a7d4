#pragma once

#include <functional>

#include "health/engine.h"
#include "sources/gpu/options.h"

namespace gpuwitness::agent {

struct Look {
  Report report;
  Snapshot snapshot;  // the latest
  uint64_t lines = 0;
};

// What the agent would find if it started now with no memory: the kernel log to its end, then an observation,
// and up to two more if a condition shows that must last. It stores nothing. `on_event`, if set, sees every kernel
// event of this boot.
Look look_once(const std::string& kernel_log, const gpu::Options& hardware, const health::Settings& settings,
               const std::function<void(const KernelEvent&)>& on_event, bool with_host = false);

// The same with an observation that has been made already.
Report judge_once(const std::string& kernel_log, const std::string& host_root, const health::Settings& settings,
                  const Snapshot& snapshot);

}  // namespace gpuwitness::agent
