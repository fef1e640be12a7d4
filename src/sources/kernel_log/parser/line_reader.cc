#include "sources/kernel_log/parser/line_reader.h"

#include <algorithm>
#include <cstring>

#include "sources/kernel_log/parser/patterns.h"

namespace gpuwitness::kernel_log {
namespace {

constexpr size_t kMaxMessageLength = 4096;
constexpr size_t kMaxLeadLength = 512;  // from the start of a line to its needle

// Where to cut a line that fills the whole buffer, so that no kernel message near its end is cut in two.
size_t safe_cut_offset(std::string_view text) {
  return std::min(find_needle(text, text.size() - kMaxMessageLength), text.size()) - kMaxLeadLength;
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
    const size_t whole = newline != nullptr ? static_cast<size_t>(newline - buffer) + 1 : safe_cut_offset(rest());
    const bool keep_reading = sink({buffer, whole});
    size_ -= whole;
    std::memmove(buffer, buffer + whole, size_);
    if (!keep_reading) return {};
  }
}

}  // namespace gpuwitness::kernel_log
