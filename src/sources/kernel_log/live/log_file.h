#pragma once

#include <functional>
#include <optional>
#include <string>

#include "model/log_position.h"
#include "platform/archive/stream.h"
#include "platform/os/fd.h"

namespace gpuwitness::kernel_log {

// An open log file, read as text however it is packed or encoded. Offsets count bytes of that text. Every call can
// block on the file system. Not thread-safe.
class LogFile {
 public:
  // A position is recognised by this much text before it.
  static constexpr size_t kTailSize = 256;

  struct Status {
    uint64_t inode = 0;
    uint64_t size = 0;  // as stored
    int64_t modified_ns = 0;
    bool deleted = false;

    bool operator==(const Status&) const = default;
  };

  static Result<LogFile> open(const std::string& path);

  Status status() const;
  // Calls `visit` with the text from `offset` on.
  Result<> read_from(uint64_t offset, const std::function<Result<>(archive::Stream&)>& visit) const;
  // The text before `position`, if this file still has what was read there.
  std::optional<std::string> tail_at(const LogPosition& position) const;
  // Whether the text before `position` is gone. Always false for a packed file: nobody rewrites one, and checking would
  // mean unpacking it.
  bool was_emptied(const LogPosition& position) const;

 private:
  explicit LogFile(os::Fd fd) : fd_(std::move(fd)) {}

  os::Fd fd_;
};

// Finds the file that rotation has moved or copied the text at `position` to, such as "kern.log.1" beside `path`.
std::optional<LogFile> find_rotated(const std::string& path, const LogPosition& position);
// The rotated files of `path` that were written after `old`, oldest first.
std::vector<LogFile> rotated_since(const std::string& path, const LogFile& old);

}  // namespace gpuwitness::kernel_log
