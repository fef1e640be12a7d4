#pragma once

#include <atomic>

#include "apps/scan/runs.h"

namespace gpuwitness::scan {

// Reads one file, however it is packed, or standard input for "-". It gives at least one log for the file or for each
// member, even if that only says why there is none. It adds to `bytes_done` as it reads. Blocks; thread-safe.
std::vector<SavedLog> read_saved_file(const std::string& path, const Rules& rules, std::atomic<uint64_t>& bytes_done);

}  // namespace gpuwitness::scan
