#pragma once

#include <cstdint>
#include <string>

namespace gpuwitness {

// How far a kernel log has been read. It is stored in one transaction with the state.
struct LogPosition {
  std::string source;  // "kmsg", "journal" or "file"
  std::string boot;    // the boot that this position lies in
  // /dev/kmsg and the journal
  uint64_t next_sequence = 0;
  std::string cursor;
  uint64_t kernel_time_us = 0;  // of the last record; lets one of the two take over from the other
  // a file
  uint64_t inode = 0;
  uint64_t generation = 0;  // rotations so far
  uint64_t offset = 0;
  uint64_t tail_hash = 0;  // of the text just before `offset`

  bool operator==(const LogPosition&) const = default;
};

}  // namespace gpuwitness
