#pragma once

#include <functional>

#include "apps/scan/runs.h"

namespace gpuwitness::scan {

// In bytes as stored; `total` is 0 if it is not known.
using ProgressSink = std::function<void(uint64_t done, uint64_t total)>;

// Reads files, folders and "-" on all cores. The logs come in the order of their files' paths, whatever that of
// `paths`. It blocks until all is read, and calls `on_progress` on the calling thread.
std::vector<SavedLog> read_inputs(const std::vector<std::string>& paths, const Rules& rules,
                                  const ProgressSink& on_progress);

}  // namespace gpuwitness::scan
