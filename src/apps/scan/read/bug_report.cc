#include "apps/scan/read/bug_report.h"

#include <cstring>

#include "base/text.h"

namespace gpuwitness::scan {
namespace {

constexpr std::string_view kSectionRule = "____________________________________________";

}  // namespace

size_t BugReportOutline::next_piece(std::string_view block) const {
  const size_t first_line = std::min(block.find('\n'), block.size() - 1) + 1;
  if (block.starts_with(kSectionRule)) return first_line;
  if (place_ == Place::kOutside) return block.size();
  if (place_ != Place::kBody) return first_line;
  static const std::string kRuleLine = "\n" + std::string(kSectionRule);
  const auto* rule = static_cast<const char*>(::memmem(block.data(), block.size(), kRuleLine.data(), kRuleLine.size()));
  return rule == nullptr ? block.size() : static_cast<size_t>(rule - block.data()) + 1;
}

std::optional<BugReportOutline::Section> BugReportOutline::read_title(std::string_view title) {
  place_ = Place::kBody;
  if (title.starts_with("Start of NVIDIA bug report")) {
    *this = {};
    place_ = Place::kHeader;
    is_open_ = true;
  }
  if (title.starts_with("End of NVIDIA bug report")) is_open_ = false;
  if (title.starts_with("Scanning kernel log files")) place_ = Place::kKernelLogs;
  const bool has_kernel_lines = title == "dmesg:" || title.starts_with("*** /var/log/nvidia-");
  return Section{has_kernel_lines ? sanitize(title, 100) : ""};
}

std::optional<BugReportOutline::Section> BugReportOutline::read(std::string_view piece) {
  std::string_view line = trim(before(piece.substr(0, 512), "\n"));
  if (line == kSectionRule) {
    place_ = Place::kAfterRule;
  } else if (place_ == Place::kAfterRule && !line.empty()) {
    return read_title(line);
  } else if (place_ == Place::kHeader && consume(line, "Date: ")) {
    date_ = line.substr(0, 64);
  } else if (place_ == Place::kHeader && consume(line, "uname: Linux ")) {
    host_ = before(line, " ");
  } else if (place_ == Place::kKernelLogs && piece.starts_with("  ") && line.ends_with(':')) {
    if (line.starts_with("/var/log/")) return Section{sanitize(line, 100)};
    if (line.starts_with("journalctl -b ")) return Section{"journal", !line.ends_with("-0:")};
  }
  return std::nullopt;
}

}  // namespace gpuwitness::scan
