#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sources/kernel_log/parser/prefix.h"

namespace gpuwitness::kernel_log {

// Finds where a saved log passes from one boot to the next. A wrong marker would turn a real fault into
// history, so doubtful ones do not count. It never blocks. Not thread-safe.
class BootMarkers {
 public:
  // Call it with every line in order. Returns whether this one is the first of a new boot.
  bool starts_boot(std::string_view line);
  // The same for a line that has been taken apart already.
  bool starts_boot(std::string_view message, const Prefix& prefix);
  // The latest uptime that the current boot's lines have shown.
  std::optional<uint64_t> uptime_us() const { return uptime_us_; }

 private:
  bool journal_boot_changes(std::string_view json);
  bool clock_restarts(const Prefix& prefix) const;

  std::string journal_boot_;
  std::optional<uint64_t> uptime_us_;
  std::optional<uint64_t> sequence_;
};

}  // namespace gpuwitness::kernel_log
