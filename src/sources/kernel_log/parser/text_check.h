#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuwitness::kernel_log {

constexpr std::string_view kJournalSignature = "LPKSHHRH";

// Whether dmesg, journalctl or a remote shell prints this line in place of a log.
bool is_tool_notice(std::string_view line);

// Tells a log from input that would look healthy only because it holds no log: an empty file, binary data, or an
// error message. It never blocks. Not thread-safe.
class TextCheck {
 public:
  struct BinaryFormat {
    std::string_view signature;
    std::string_view problem;
    bool may_hide_logs = false;
  };

  // Call it with every block in order. Only the start of the text is kept.
  void look_at(std::string_view block);

  // Whether the input has the signature of a binary format, in which a match would mean nothing.
  bool is_known_binary() const { return format_ != nullptr; }
  // Whether the input is an archive of a kind that cannot be unpacked here.
  bool may_hide_logs() const { return format_ != nullptr && format_->may_hide_logs; }
  // Whether the input has too many control characters to be text.
  bool looks_binary() const;
  bool is_empty() const { return sample_.empty() && !is_known_binary(); }
  // Whether it is only what dmesg, journalctl or ssh print in place of a log.
  bool is_only_a_notice() const;
  // Why the input is not a log, or nothing if it is one.
  std::optional<std::string> problem() const;

 private:
  bool is_first_block_ = true;
  const BinaryFormat* format_ = nullptr;
  std::string sample_;  // without leading white space, and with each run of NUL bytes shortened to one
};

}  // namespace gpuwitness::kernel_log
