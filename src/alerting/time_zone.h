// The time zone in which messages give their times. Immutable, so any thread may use it.
#pragma once

#include <functional>
#include <string>

#include "base/result.h"
#include "base/time.h"

namespace gpuwitness::alerting {

class TimeZone {
 public:
  // UTC.
  TimeZone() = default;
  // By a name such as "Asia/Shanghai", which is read from the system's time zone files, or by an offset: "+08:00".
  static Result<TimeZone> find(const std::string& name);

  // "2026-06-10 11:12:09 UTC+08:00". An abbreviation would be ambiguous: CST is in both China and Chicago.
  std::string format(Time time) const;

 private:
  std::function<int(Time)> seconds_east_at_;  // empty for UTC
};

}  // namespace gpuwitness::alerting
