#include "sources/kernel_log/saved/boots.h"

#include "base/text.h"
#include "sources/kernel_log/parser/quoting.h"

namespace gpuwitness::kernel_log {
namespace {

constexpr uint64_t kSecondUs = 1000000;
// CPUs can log slightly out of order, and a pasted log can be in any order. So a fall in time marks a new boot only if
// it is large and ends near zero.
constexpr uint64_t kMinFallUs = 5 * kSecondUs;
constexpr uint64_t kEarlyInBootUs = 300 * kSecondUs;

bool is_journalctl_separator(std::string_view line) {
  return (line.starts_with("-- Boot ") && line.ends_with(" --")) || line == "-- Reboot --";
}

// "Linux version 6.1.0 ...", in the first second of a boot.
bool is_kernel_banner(std::string_view message, const Prefix& prefix) {
  if (!consume(message, "Linux version ")) return false;
  return !message.empty() && is_digit(message[0]) && prefix.uptime_us.value_or(0) < kSecondUs;
}

}  // namespace

bool BootMarkers::starts_boot(std::string_view line) {
  line = line.substr(line.rfind('\0') + 1);
  if (is_indented(line)) return false;  // it may be the rest of a file's name
  line = trim(line);
  if (line.starts_with('{')) return journal_boot_changes(line);

  const Prefix prefix = parse_prefix(line);
  return starts_boot(line.substr(prefix.size), prefix);
}

bool BootMarkers::starts_boot(std::string_view message, const Prefix& prefix) {
  if (prefix.injected || starts_with_task_name(message)) return false;
  const bool is_marker = (prefix.size == 0 && is_journalctl_separator(trim(message))) ||
                         is_kernel_banner(message, prefix) || clock_restarts(prefix);
  if (is_marker || prefix.uptime_us) {
    uptime_us_ = prefix.uptime_us;
    sequence_ = prefix.sequence;
  }
  return is_marker;
}

bool BootMarkers::journal_boot_changes(std::string_view json) {
  const std::string_view boot = before(after(after(json, R"("_BOOT_ID")"), "\""), "\"");
  if (boot.empty() || boot == journal_boot_) return false;
  const bool is_first_entry = journal_boot_.empty();
  journal_boot_ = boot;
  return !is_first_entry;
}

bool BootMarkers::clock_restarts(const Prefix& prefix) const {
  if (!prefix.uptime_us || !uptime_us_) return false;
  const uint64_t uptime_us = *prefix.uptime_us;
  const bool time_fell = uptime_us + kMinFallUs < *uptime_us_ && uptime_us < kEarlyInBootUs;
  const bool sequence_fell = prefix.sequence && sequence_ && *prefix.sequence < *sequence_ && uptime_us < *uptime_us_;
  return time_fell || sequence_fell;
}

}  // namespace gpuwitness::kernel_log
