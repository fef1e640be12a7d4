#include "sources/kernel_log/parser/text_check.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace gpuwitness::kernel_log {
namespace {

constexpr size_t kSampleSize = 8192;

constexpr std::pair<std::string_view, std::string_view> kFormats[] = {
    {"LPKSHHRH", "it is a binary journal; pipe journalctl -k --file FILE into gpuwitness scan -"},
    {"PK\x03\x04", "it is a zip archive; unpack it first"},
    {"7z\xbc\xaf", "it is a 7z archive; unpack it first"},
    {"\x04\x22\x4d\x18", "it is packed with lz4; unpack it first"},
    {"\x7f"
     "ELF",
     "it is a program, not text"},
    {"\x89PNG", "it is an image, not text"},
    {"%PDF-", "it is a PDF, not text"},
    {"SQLite format 3", "it is a database, not text"},
};

bool is_binary(char c) {
  return static_cast<unsigned char>(c) < ' ' && c != '\t' && c != '\n' && c != '\r' && c != '\x1b';
}

// What dmesg and journalctl print in place of a log.
bool is_excuse(std::string_view line) {
  line = trim(line);
  constexpr std::string_view kStarts[] = {"-- ",      "dmesg: ",         "Hint: ", "Users in groups ",
                                          "Pass -q ", "No journal files"};
  return line.empty() || std::ranges::any_of(kStarts, [&](std::string_view start) { return line.starts_with(start); });
}

}  // namespace

void TextCheck::look_at(std::string_view block) {
  if (!std::exchange(started_, true)) {
    for (const auto& [signature, format] : kFormats) {
      if (block.starts_with(signature)) format_ = format;
    }
    consume(block, "\xef\xbb\xbf");
  }
  if (sample_.empty()) block = trim(block);
  for (const char c : block) {
    if (sample_.size() >= kSampleSize) return;
    if (c != '\0') sample_ += c;
  }
  if (!sample_.empty()) sample_ += '\n';
}

bool TextCheck::binary() const {
  const auto controls = static_cast<size_t>(std::ranges::count_if(sample_, is_binary));
  const bool has_words = std::ranges::any_of(sample_, [](char c) { return c > ' ' && c <= '~'; });
  return !sample_.empty() && (controls * 25 > sample_.size() || !has_words);
}

std::optional<std::string> TextCheck::problem() const {
  if (known_binary()) return std::string(format_);
  if (sample_.empty()) return "it is empty, and an empty log proves nothing";
  if (binary()) return "it is not text";
  if (sample_.size() < kSampleSize && std::ranges::all_of(split(sample_, "\n"), is_excuse)) {
    return "it holds no log, only \"" + sanitize(trim(before(sample_, "\n")), 100) + "\"; save it again as root";
  }
  return std::nullopt;
}

}  // namespace gpuwitness::kernel_log
