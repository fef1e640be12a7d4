#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuwitness::scan {

// Follows the outline of what nvidia-bug-report.sh writes: a header, and sections that each begin with a rule and a
// title. Text without such a rule passes through it unnoticed. It never blocks. Not thread-safe.
class BugReportOutline {
 public:
  // What has begun with a line.
  struct Section {
    std::string name;  // empty for any section without kernel lines
    bool is_of_earlier_boot = false;
  };

  // How much of `block` can be read in one go: its first line, or all up to the next rule.
  size_t next_piece(std::string_view block) const;
  // Call it with each piece.
  std::optional<Section> read(std::string_view piece);

  // Whether the text so far ends inside a report.
  bool is_open() const { return is_open_; }
  const std::string& host() const { return host_; }
  const std::string& date() const { return date_; }

 private:
  enum class Place : uint8_t { kOutside, kAfterRule, kHeader, kKernelLogs, kBody };

  std::optional<Section> read_title(std::string_view title);

  Place place_ = Place::kOutside;
  bool is_open_ = false;
  std::string host_;
  std::string date_;
};

}  // namespace gpuwitness::scan
