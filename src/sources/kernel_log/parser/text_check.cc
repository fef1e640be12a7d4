#include "sources/kernel_log/parser/text_check.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::kernel_log {
namespace {

constexpr size_t kSampleSize = 8192;

constexpr TextCheck::BinaryFormat kFormats[] = {
    {kJournalSignature, "it is a binary journal; pipe journalctl -k --file FILE into gpuwitness scan -", true},
    {"7z\xbc\xaf", "it is a 7z archive; unpack it first", true},
    {"\x04\x22\x4d\x18", "it is packed with lz4; unpack it first", true},
    {"\x7f"
     "ELF",
     "it is a program, not text"},
    {"\x89PNG", "it is an image, not text"},
    {"%PDF-", "it is a PDF, not text"},
    {"SQLite format 3", "it is a database, not text"},
};

bool is_control_character(char c) {
  return static_cast<unsigned char>(c) < ' ' && c != '\t' && c != '\n' && c != '\r' && c != '\x1b';
}

}  // namespace

bool is_tool_notice(std::string_view line) {
  line = trim(line);
  constexpr std::string_view kStarts[] = {"-- ",
                                          "dmesg: ",
                                          "Hint: ",
                                          "Users in groups ",
                                          "Pass -q ",
                                          "No journal files",
                                          "ssh: ",
                                          "sudo: ",
                                          "Host key verification failed",
                                          "Connection timed out",
                                          "Connection closed by",
                                          "kex_exchange_identification: "};
  return line.empty() || contains(line, "Permission denied (publickey") ||
         std::ranges::any_of(kStarts, [&](std::string_view start) { return line.starts_with(start); });
}

void TextCheck::look_at(std::string_view block) {
  if (is_first_block_) {
    for (const BinaryFormat& format : kFormats) {
      if (block.starts_with(format.signature)) format_ = &format;
    }
    is_first_block_ = false;
  }
  if (sample_.empty()) block = trim(block);
  for (const char c : block) {
    if (sample_.size() >= kSampleSize) return;
    if (c != '\0' || !sample_.ends_with('\0')) sample_ += c;
  }
  if (!sample_.empty()) sample_ += '\n';
}

bool TextCheck::looks_binary() const {
  const auto controls = static_cast<size_t>(std::ranges::count_if(sample_, is_control_character));
  const bool has_words = std::ranges::any_of(sample_, [](char c) { return c > ' ' && c <= '~'; });
  return !sample_.empty() && (controls * 25 > sample_.size() || !has_words);
}

bool TextCheck::is_only_a_notice() const {
  return !sample_.empty() && sample_.size() < kSampleSize && std::ranges::all_of(split(sample_, "\n"), is_tool_notice);
}

std::optional<std::string> TextCheck::problem() const {
  if (is_known_binary()) return std::string(format_->problem);
  if (sample_.empty()) return "it is empty, and an empty log proves nothing";
  if (looks_binary()) return "it is not text";
  if (is_only_a_notice()) return "it holds no log, only \"" + sanitize(trim(before(sample_, "\n")), 100) + "\"";
  return std::nullopt;
}

}  // namespace gpuwitness::kernel_log
