#include "platform/archive/stream.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "platform/os/files.h"

namespace gpuwitness::archive {

Result<size_t> FdStream::read(std::span<char> buffer) {
  const ssize_t size = offset_ ? ::pread(fd_, buffer.data(), buffer.size(), static_cast<off_t>(*offset_ + bytes_read_))
                               : ::read(fd_, buffer.data(), buffer.size());
  if (size < 0 && errno == EAGAIN) return 0;
  if (size < 0) return fail("{}", os::error_text(errno));
  ended_ = size == 0;
  bytes_read_ += static_cast<size_t>(size);
  return static_cast<size_t>(size);
}

PeekedStream::PeekedStream(Stream& source, size_t size) : source_(source), start_(size, '\0') {
  size_t filled = 0;
  while (filled < size && !ended_) {
    const auto got = source.read(std::span(start_).subspan(filled));
    if (!got) error_ = got.error();
    ended_ = got.value_or(0) == 0;
    filled += got.value_or(0);
  }
  start_.resize(filled);
}

Result<size_t> PeekedStream::read(std::span<char> buffer) {
  if (used_ < start_.size()) {
    const size_t size = start_.copy(buffer.data(), buffer.size(), used_);
    used_ += size;
    return size;
  }
  if (error_) return tl::unexpected(*error_);
  return ended_ ? 0 : source_.read(buffer);
}

Result<> skip(Stream& stream, uint64_t count) {
  std::array<char, 16384> buffer;
  while (count > 0) {
    const auto size = stream.read(std::span(buffer).first(std::min<uint64_t>(count, buffer.size())));
    if (!size) return propagate(size);
    if (*size == 0) break;
    count -= *size;
  }
  return {};
}

}  // namespace gpuwitness::archive
