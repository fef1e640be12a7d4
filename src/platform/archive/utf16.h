#pragma once

#include <bit>
#include <optional>
#include <string>

#include "platform/archive/stream.h"

namespace gpuwitness::archive {

// The byte order of UTF-16 text that starts like this, with or without a byte order mark.
std::optional<std::endian> detect_utf16(std::string_view start);

// UTF-16 in, UTF-8 out.
class Utf16Stream : public Stream {
 public:
  Utf16Stream(Stream& source, std::endian order) : source_(source), order_(order) {}
  Result<size_t> read(std::span<char> buffer) override;

 private:
  void append(uint32_t unit);

  Stream& source_;
  std::endian order_;
  std::optional<unsigned char> first_byte_;
  uint32_t high_surrogate_ = 0;
  std::string decoded_;
  size_t used_ = 0;
};

}  // namespace gpuwitness::archive
