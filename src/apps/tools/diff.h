// `gpuwitness diff`, and the reading of saved snapshots. These block on the files, and log a warning if a file's last
// line is cut off.
#pragma once

#include <string>

#include "base/result.h"
#include "model/snapshot.h"

namespace gpuwitness::tools {

// A saved snapshot, or the last one of a recording.
Result<Frame> read_last_frame(const std::string& path);

// What changed from each frame of one recording to the next.
Result<Difference> diff_recording(const std::string& path);

// What changed between the last frames of two files.
Result<Difference> diff_snapshots(const std::string& from_path, const std::string& to_path);

}  // namespace gpuwitness::tools
