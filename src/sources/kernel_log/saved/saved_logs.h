#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sources/kernel_log/parser/parser.h"

namespace gpuwitness::kernel_log {

struct SavedLogs {
  uint64_t lines = 0;
  std::vector<std::string> problems;  // what could not be read in full, so that the logs prove nothing
  std::vector<std::string> skipped;   // members of folders and archives that are empty or not text
};

struct SavedLogSinks {
  std::function<void(KernelEvent&, const Place&, const std::string& file)> event;
  // In bytes as stored. `total` is 0 if it is not known.
  std::function<void(uint64_t done, uint64_t total)> progress;
};

// Reads files, folders (oldest file first) and "-", whatever they are packed in.
SavedLogs read_saved_logs(const std::vector<std::string>& paths, const SavedLogSinks& sinks);

}  // namespace gpuwitness::kernel_log
