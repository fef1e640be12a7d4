// Parses the saved output of nvidia-smi -q and of nvidia-smi -q -x into the readings that the agent would have got.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/snapshot.h"

namespace gpuwitness::gpu {

struct SavedQuery {
  std::vector<GpuSnapshot> gpus;
  size_t attached_gpus = 0;  // by the driver's own count
  std::string timestamp;     // in the node's local time
  std::string problem;       // why its XML could not be read to the end
};

// Takes one output, a line at a time. It never blocks. Not thread-safe.
class SavedQueryParser {
 public:
  // Null unless `line` is the first of such an output.
  static std::unique_ptr<SavedQueryParser> starting_at(std::string_view line);

  SavedQueryParser() = default;
  SavedQueryParser(const SavedQueryParser&) = delete;
  SavedQueryParser& operator=(const SavedQueryParser&) = delete;
  virtual ~SavedQueryParser() = default;

  // Returns false if the output has ended before this line.
  virtual bool read(std::string_view line) = 0;
  virtual SavedQuery finish() = 0;
};

}  // namespace gpuwitness::gpu
