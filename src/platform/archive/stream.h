#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/result.h"

namespace gpuwitness::archive {

// Bytes, read once from start to end.
class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  // 0 means that there is no more. What could be read comes before an error. An error does not name the file.
  virtual Result<size_t> read(std::span<char> buffer) = 0;
};

// Reads a descriptor that it does not own: from `offset` if given, else from where the descriptor stands.
// A non-blocking pipe that is empty for now reads as 0, without `ended()`.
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

// Lets the start of a stream be looked at before it is read.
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
