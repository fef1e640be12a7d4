#include "sources/kernel_log/saved/boots.h"

#include <utility>

#include "base/text.h"
#include "sources/kernel_log/parser/prefix.h"

namespace gpuwitness::kernel_log {
namespace {

constexpr uint64_t kSecond = 1000000;
// CPUs can log slightly out of order, and pasted logs wholly so. A new boot starts near zero.
constexpr uint64_t kMinFall = 5 * kSecond;
constexpr uint64_t kEarlyInBoot = 300 * kSecond;

}  // namespace

bool BootMarkers::starts_boot(std::string_view line) {
  line = line.substr(line.rfind('\0') + 1);
  if (is_indented(line)) return false;  // it may be the rest of a file's name
  line = trim(line);
  consume(line, "\xef\xbb\xbf");
  if (line.starts_with('{')) {
    const std::string_view boot = before(after(after(line, R"("_BOOT_ID")"), "\""), "\"");
    if (boot.empty() || boot == journal_boot_) return false;
    return !std::exchange(journal_boot_, boot).empty();
  }

  const Prefix prefix = parse_prefix(line);
  std::string_view message = line.substr(prefix.size);
  bool marker = (line.starts_with("-- Boot ") && line.ends_with(" --")) || line == "-- Reboot --";
  if (prefix.injected || starts_with_task_name(message)) return false;
  if (consume(message, "Linux version ") && !message.empty() && is_digit(message[0])) {
    marker = prefix.uptime_us.value_or(0) < kSecond;
  }
  if (prefix.uptime_us && uptime_us_) {
    const bool time_fell = *prefix.uptime_us + kMinFall < *uptime_us_ && *prefix.uptime_us < kEarlyInBoot;
    const bool sequence_fell = prefix.sequence && prefix.sequence < sequence_ && prefix.uptime_us < uptime_us_;
    marker = marker || time_fell || sequence_fell;
  }
  if (marker || prefix.uptime_us) {
    uptime_us_ = prefix.uptime_us;
    sequence_ = prefix.sequence;
  }
  return marker;
}

}  // namespace gpuwitness::kernel_log
