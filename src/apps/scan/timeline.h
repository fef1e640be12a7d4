// Puts the lines of all logs on one timeline, and keeps account of what it had to assume. Not thread-safe.
#pragma once

#include <set>

#include "apps/scan/saved_log.h"
#include "apps/scan/window.h"

namespace gpuwitness::scan {

// A point on the timeline.
struct Instant {
  // In falling order of trust.
  enum class Basis : uint8_t { kExactDate, kDateWithoutZone, kUptime };

  Time time;
  Basis basis = Basis::kExactDate;
  bool has_assumed_year = false;
};

class Timeline {
 public:
  Timeline(const std::vector<SavedLog>& logs, const Window& window, Time now);

  // `text` is a date from this log.
  std::optional<Instant> instant_of(std::string_view text, const SavedLog& log) const;
  // When the boot began, by a line that has both a date and an uptime.
  std::optional<Instant> boot_time_by(const Stamp& stamp, const SavedLog& log) const;

  // Says that a result depends on this instant.
  void rely_on(const Instant& instant);
  // For people. `undated` counts the findings that are not on the timeline.
  std::vector<std::string> assumptions(size_t undated) const;

 private:
  Window window_;
  Time now_;
  Time latest_;  // that a date without a year can mean
  std::set<int> assumed_years_;
  std::set<Instant::Basis> bases_;
};

}  // namespace gpuwitness::scan
