#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpuwitness::kernel_log {

// Finds where a saved log passes from one boot to the next. A wrong marker would turn a real fault into
// history, so doubtful ones do not count.
class BootMarkers {
 public:
  // Give it every line in order. True if this one is the first of a new boot.
  bool starts_boot(std::string_view line);
  // The latest uptime that the current boot's lines have shown.
  std::optional<uint64_t> uptime_us() const { return uptime_us_; }

 private:
  std::string journal_boot_;
  std::optional<uint64_t> uptime_us_;
  std::optional<uint64_t> sequence_;
};

}  // namespace gpuwitness::kernel_log
