#pragma once

#include <cstdint>
#include <string_view>

namespace gpuwitness::kernel_log {

// What can be concluded from the last line of a log when its newline is missing, so that more of it may follow.
enum class PartialLine : uint8_t {
  kNoEvent,
  kCodeIncomplete,   // an Xid whose code is missing or may have more digits
  kClassIncomplete,  // an event whose class depends on words that have not been written
  kCompleteEvent,    // no further text could change the event's meaning
};

// Thread-safe.
PartialLine classify_partial_line(std::string_view line);

}  // namespace gpuwitness::kernel_log
