// `gpuwitness record`: writes a frame for each observation, as JSON Lines that `run --replay` and `diff` read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/event.h"
#include "sources/gpu/options.h"

namespace gpuwitness::tools {

struct RecordOptions {
  std::string path;  // "-" is standard output
  std::string kernel_log;
  gpu::Options hardware;
  std::optional<Duration> length;  // absent: until SIGINT or SIGTERM
};

struct RecordSummary {
  uint64_t frames = 0;
  uint64_t failed_frames = 0;  // the driver was asked, and no GPU answered
  std::string last_problem;
};

// Blocks until the recording ends. It continues an earlier recording at `path`, and refuses any other file there.
// It takes over SIGINT and SIGTERM, so call it before any other thread starts.
Result<RecordSummary> record(const RecordOptions& options);

// The kernel lines from which a replay parses the same event again.
std::vector<std::string> lines_to_replay(const KernelEvent& event);

}  // namespace gpuwitness::tools
