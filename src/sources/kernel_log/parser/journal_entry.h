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
  bool injected = false;  // a program wrote it to /dev/kmsg
  std::optional<uint64_t> uptime_us;
  std::string date;  // RFC 3339
  std::string cursor;
  std::string program;  // that wrote it
};

// Returns nothing if `line` is not such an entry. Thread-safe.
std::optional<JournalEntry> parse_journal_entry(std::string_view line);

}  // namespace gpuwitness::kernel_log
