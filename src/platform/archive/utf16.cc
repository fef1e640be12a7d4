#include "platform/archive/utf16.h"

#include <array>
#include <utility>

namespace gpuwitness::archive {

std::optional<std::endian> detect_utf16(std::string_view start) {
  if (start.starts_with("\xff\xfe")) return std::endian::little;
  if (start.starts_with("\xfe\xff")) return std::endian::big;
  size_t little = 0;
  size_t big = 0;
  const size_t units = start.size() / 2;
  for (size_t i = 0; i < units; ++i) {
    const bool first_zero = start[2 * i] == 0;
    if (first_zero != (start[2 * i + 1] == 0)) ++(first_zero ? big : little);
  }
  if (units >= 4 && little > units * 3 / 4) return std::endian::little;
  if (units >= 4 && big > units * 3 / 4) return std::endian::big;
  return std::nullopt;
}

void Utf16Stream::append(uint32_t unit) {
  const uint32_t high = std::exchange(high_surrogate_, 0);
  if (unit >= 0xd800 && unit < 0xdc00) {
    high_surrogate_ = unit;
    return;
  }
  uint32_t code = unit;
  if (unit >= 0xdc00 && unit < 0xe000) code = high == 0 ? 0xfffd : 0x10000 + ((high - 0xd800) << 10) + (unit - 0xdc00);
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr uint32_t kLead[] = {0, 0xc0, 0xe0, 0xf0};
  decoded_ += static_cast<char>(kLead[more] | code >> (6 * more));
  for (int i = more - 1; i >= 0; --i) decoded_ += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
}

Result<size_t> Utf16Stream::read(std::span<char> buffer) {
  while (used_ == decoded_.size()) {
    decoded_.clear();
    used_ = 0;
    std::array<char, 16384> raw;
    auto size = source_.read(raw);
    if (!size || *size == 0) return size;
    for (const char c : std::span(raw).first(*size)) {
      const auto byte = static_cast<unsigned char>(c);
      if (!first_byte_) {
        first_byte_ = byte;
        continue;
      }
      append(order_ == std::endian::little ? byte << 8 | *first_byte_ : *first_byte_ << 8 | byte);
      first_byte_.reset();
    }
  }
  const size_t size = decoded_.copy(buffer.data(), buffer.size(), used_);
  used_ += size;
  return size;
}

}  // namespace gpuwitness::archive
