// Reads the dates that loggers write, which often lack a year or a zone. Any thread may call these functions.
#pragma once

#include <optional>
#include <string_view>

#include "base/time.h"

namespace gpuwitness::kernel_log {

struct Date {
  std::optional<int> year;
  unsigned month = 1;
  unsigned day = 1;
  Duration time_of_day{};
  Duration precision = 1s;             // a minute or a day if it says no more than that
  std::optional<Duration> utc_offset;  // absent for a name such as CST, which several zones share

  bool is_exact() const { return year && utc_offset; }
};

// Takes Unix seconds, ISO 8601, and what syslog, dmesg, journalctl and date print in the commonest languages.
std::optional<Date> parse_date(std::string_view text);

// A date without a zone is this machine's local time. One without a year is in the latest year that does not put it
// after `latest`.
Time time_of(const Date& date, Time latest);

// The local date of a time.
Date local_date(Time time);

// Both steps, for a line that was written by `now`. A day is allowed for a wrong zone.
std::optional<Time> likely_time(std::string_view date, Time now);

}  // namespace gpuwitness::kernel_log
