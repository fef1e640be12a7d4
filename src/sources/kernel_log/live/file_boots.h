#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sources/kernel_log/live/log_file.h"
#include "sources/kernel_log/parser/line_reader.h"

namespace gpuwitness::kernel_log {

// Which parts of a log file were written in earlier boots. The text after the last boot marker is the current boot's.
struct FileBoots {
  std::vector<uint64_t> starts;            // the offset of each boot marker
  std::optional<uint64_t> last_uptime_us;  // the latest kernel time after the last marker
  bool all_earlier = false;                // even the end is from an earlier boot, as when a newer file has a marker

  bool is_earlier(uint64_t offset) const { return all_earlier || (!starts.empty() && offset < starts.back()); }
};

// Reads `file` from `offset` to its end, which blocks. It uses `lines` as its buffer, and discards what that held.
FileBoots find_boot_markers(const LogFile& file, uint64_t offset, LineReader& lines);

}  // namespace gpuwitness::kernel_log
