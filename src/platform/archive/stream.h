#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/result.h"

namespace gpuwitness::archive {

// Bytes that are read once, from start to end. A read can block. No stream is thread-safe.
class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  // Returns the number of bytes read, which is 0 at the end. All readable bytes are returned before an error is.
  // The error does not name the file.
  virtual Result<size_t> read(std::span<char> buffer) = 0;
};

// Reads a descriptor that it does not own: from `offset` if given, else from where the descriptor stands.
// An empty non-blocking pipe also reads as 0 bytes, but ended() then stays false.
class FdStream : public Stream {
 public:
  explicit FdStream(int fd, std::optional<uint64_t> offset = std::nullopt) : fd_(fd), offset_(offset) {}
  Result<size_t> read(std::span<char> buffer) override;
  bool ended() const { return ended_; }
  uint64_t bytes_read() const { return bytes_read_; }

 private:
  int fd_;
  std::optional<uint64_t> offset_;
  uint64_t bytes_read_ = 0;
  bool ended_ = false;
};

// Reads the first `size` bytes at once, so that start() can show them. read() still returns them.
class PeekedStream : public Stream {
 public:
  PeekedStream(Stream& source, size_t size);
  std::string_view start() const { return start_; }
  Result<size_t> read(std::span<char> buffer) override;

 private:
  Stream& source_;
  std::string start_;
  size_t used_ = 0;
  bool ended_ = false;
  std::optional<Error> error_;
};

// Reads and drops up to `count` bytes.
Result<> skip(Stream& stream, uint64_t count);

}  // namespace gpuwitness::archive
