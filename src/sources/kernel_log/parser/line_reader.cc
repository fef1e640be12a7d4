#include "sources/kernel_log/parser/line_reader.h"

#include <algorithm>
#include <cstring>

#include "sources/kernel_log/parser/patterns.h"

namespace gpuwitness::kernel_log {
namespace {

constexpr size_t kMaxMessageLength = 4096;
constexpr size_t kMaxLeadLength = 512;  // from the start of a line to its needle

size_t harmless_cut(std::string_view text) {
  return std::min(find_candidate(text, text.size() - kMaxMessageLength), text.size()) - kMaxLeadLength;
}

}  // namespace

Result<> LineReader::read(archive::Stream& stream, const Sink& sink) {
  char* const buffer = buffer_.get();
  while (true) {
    const auto got = stream.read({buffer + size_, kCapacity - size_});
    if (!got) return propagate(got);
    if (*got == 0) return {};
    const auto* newline = static_cast<const char*>(::memrchr(buffer + size_, '\n', *got));
    size_ += *got;
    if (newline == nullptr && size_ < kCapacity) continue;
    const size_t whole = newline != nullptr ? static_cast<size_t>(newline - buffer) + 1 : harmless_cut(rest());
    const bool go_on = sink({buffer, whole});
    size_ -= whole;
    std::memmove(buffer, buffer + whole, size_);
    if (!go_on) return {};
  }
}

}  // namespace gpuwitness::kernel_log
