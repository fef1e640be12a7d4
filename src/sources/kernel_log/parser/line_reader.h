#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "platform/archive/stream.h"

namespace gpuwitness::kernel_log {

// Cuts a stream into blocks of whole lines, in constant memory. A line longer than the buffer comes in
// pieces, which are cut outside any kernel message. It blocks when the stream does. Not thread-safe.
class LineReader {
 public:
  static constexpr size_t kCapacity = 128 << 10;
  // Returns whether to keep reading.
  using Sink = std::function<bool(std::string_view block)>;

  // Reads to the end of `stream`. A last line without its newline stays in rest(), and the next call continues it.
  Result<> read(archive::Stream& stream, const Sink& sink);
  std::string_view rest() const { return {buffer_.get(), size_}; }
  void clear() { size_ = 0; }

 private:
  std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(kCapacity);
  size_t size_ = 0;
};

}  // namespace gpuwitness::kernel_log
