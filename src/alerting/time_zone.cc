#include "alerting/time_zone.h"

#include <absl/time/time.h>

#include "base/text.h"

namespace gpuwitness::alerting {

Result<TimeZone> TimeZone::find(const std::string& name) {
  // An offset is read as part of a time: midnight at +08:00 is eight hours before midnight in UTC.
  std::string_view offset = trim(name);
  consume(offset, "UTC");
  absl::Time midnight;
  absl::TimeZone zone;
  if (absl::ParseTime("%Y %Ez", "1970 " + std::string(offset), &midnight, nullptr)) {
    zone = absl::FixedTimeZone(-static_cast<int>(absl::ToUnixSeconds(midnight)));
  } else if (!absl::LoadTimeZone(std::string(trim(name)), &zone)) {
    return fail(
        "timezone cannot be '{}': it takes a name in /usr/share/zoneinfo, such as Asia/Shanghai, or an offset, such "
        "as +08:00",
        sanitize(name, 100));
  }
  TimeZone found;
  found.seconds_east_at_ = [zone](Time time) { return zone.At(absl::FromChrono(time)).offset; };
  return found;
}

std::string TimeZone::format(Time time) const {
  const int offset = seconds_east_at_ ? seconds_east_at_(time) : 0;
  if (offset == 0) return plain_time(time);
  return absl::FormatTime("%Y-%m-%d %H:%M:%S UTC%Ez", absl::FromChrono(time), absl::FixedTimeZone(offset));
}

}  // namespace gpuwitness::alerting
