#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpuwitness::kernel_log {

// One line of journalctl -o json.
struct JournalEntry {
  std::string message;
  bool from_kernel_log = true;
  bool injected = false;
  std::optional<uint64_t> uptime_us;
  std::string date;  // RFC 3339
  std::string cursor;
};

// Nothing if `line` is no such entry.
std::optional<JournalEntry> parse_journal_entry(std::string_view line);

}  // namespace gpuwitness::kernel_log
