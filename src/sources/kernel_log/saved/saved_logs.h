#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sources/kernel_log/parser/parser.h"

namespace gpuwitness::kernel_log {

struct SavedLogs {
  uint64_t lines = 0;
  std::vector<std::string> problems;  // what could not be read in full; with any, the logs cannot be called healthy
  std::vector<std::string> skipped;   // members of folders and archives that are empty or not text
};

struct SavedLogSinks {
  std::function<void(KernelEvent&, const Place&, const std::string& file)> event;
  // In bytes as stored. `total` is 0 if it is not known.
  std::function<void(uint64_t done, uint64_t total)> progress;
};

// Reads files, folders (oldest file first) and "-" for standard input, however they are packed. It blocks until all is
// read, and calls the sinks on the calling thread.
SavedLogs read_saved_logs(const std::vector<std::string>& paths, const SavedLogSinks& sinks);

}  // namespace gpuwitness::kernel_log
