#pragma once

#include <functional>
#include <optional>
#include <string>

#include "model/log_position.h"
#include "platform/archive/stream.h"
#include "platform/os/fd.h"

namespace gpuwitness::kernel_log {

// An open log file, seen as text whatever it is packed in. Offsets count bytes of that text.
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
  // Whether that text has gone from under a reader. Nobody rewrites a packed file, and it would be costly to ask.
  bool was_emptied(const LogPosition& position) const;

 private:
  explicit LogFile(os::Fd fd) : fd_(std::move(fd)) {}

  os::Fd fd_;
};

// Where rotation has put the text that was being read at `position`: a neighbour of `path` such as "kern.log.1".
std::optional<LogFile> find_rotated(const std::string& path, const LogPosition& position);
// The rotated files of `path` that were written after `old`, oldest first.
std::vector<LogFile> rotated_since(const std::string& path, const LogFile& old);

}  // namespace gpuwitness::kernel_log
