#include "apps/scan/read/boot_follower.h"

#include <utility>

#include "base/text.h"

namespace gpuwitness::scan {
namespace {

constexpr size_t kMaxBoots = 10000;

// The Unix seconds in the two lines in which every boot tells the time.
std::string_view time_told_by(std::string_view message) {
  if (message.starts_with("audit: type=2000 audit(")) return before(after(message, "("), ":");
  const bool is_clocks = message.starts_with("rtc") && contains(message, "setting system clock to ");
  return is_clocks ? before(after(message, " UTC ("), ")") : "";
}

}  // namespace

std::vector<std::string_view> BootFollower::needles() {
  // A needle has ten bytes, so journalctl's "-- Boot ID --" takes one for each way in which an id can start.
  static const auto kSeparators = [] {
    std::vector<std::string> all;
    for (const char first : std::string_view("#abcdef")) {
      for (const char second : std::string_view("#abcdef")) all.push_back(std::string("-- Boot ") + first + second);
    }
    return all;
  }();
  std::vector<std::string_view> needles = {"Linux version ", "system clock to", "type=2000 audit(", "-- Reboot --"};
  needles.insert(needles.end(), kSeparators.begin(), kSeparators.end());
  return needles;
}

void BootFollower::read(const ParsedLine& line, std::string_view date, uint64_t number, std::vector<BootSpan>& boots) {
  const kernel_log::Prefix& prefix = line.prefix;
  const bool is_kernels = line.is_kernels();
  if (!is_kernels && !line.text.starts_with("-- ")) return;
  const bool is_new_journal_boot = line.text.starts_with('{') && markers_.starts_boot(line.text);
  const bool is_marker = markers_.starts_boot(line.message, prefix) || is_new_journal_boot;
  if (is_marker && has_kernel_line_ && boots.size() < kMaxBoots) {
    boots.emplace_back();
    has_kernel_line_ = false;
  }
  if (!is_kernels) {
    if (is_marker) separator_line_ = number;
    return;
  }

  BootSpan& boot = boots.back();
  boot.last.date = date.substr(0, 64);
  boot.last.uptime_us = prefix.uptime_us;
  if (!std::exchange(has_kernel_line_, true)) {
    boot.first = boot.last;
    boot.is_seen_to_start = (is_marker && line.message.starts_with("Linux version ")) || separator_line_ == number - 1;
  }
  if (prefix.injected) return;
  if (line.message.starts_with("NVRM: loading NVIDIA")) boot.driver_loaded = boot.last;
  if (const std::string_view time = time_told_by(line.message); !time.empty() && prefix.uptime_us)
    boot.clock = {std::string(time.substr(0, 20)), prefix.uptime_us};
}

}  // namespace gpuwitness::scan
