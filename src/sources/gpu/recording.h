// Snapshots in a file: one per line as `record` writes them, or one indented as `snapshot` prints it.
#pragma once

#include <functional>
#include <string>

#include "base/result.h"
#include "model/snapshot.h"

namespace gpuwitness::gpu {

// Returns whether to go on.
using FrameSink = std::function<bool(Frame)>;

struct RecordingEnd {
  bool cut_off = false;  // its last line is incomplete, as after a crash, and was left out
};

// Reads a file of any length, packed or not, with at least one snapshot. An error names the file and line.
// It blocks until the end, and calls `sink` on the caller's thread.
Result<RecordingEnd> read_recording(const std::string& path, const FrameSink& sink);

}  // namespace gpuwitness::gpu
