// What stands before a kernel message in the many shapes of saved log. It is read only for time, boot and
// facility, never to find a fault, so an unknown shape loses none.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/time.h"

namespace gpuwitness::kernel {

struct Prefix {
  size_t size = 0;  // the message starts here
  std::optional<uint64_t> uptime_us;
  std::optional<uint64_t> sequence;
  std::string_view date;  // in the log's own words; points into the line
  bool injected = false;  // it names a facility other than the kernel's
};

Prefix parse_prefix(std::string_view line);

// A date that has a year and a zone.
std::optional<Time> exact_time(std::string_view date);
// Also one without: it is taken as local time, in the latest year that does not put it in the future.
std::optional<Time> likely_time(std::string_view date, Time now);

}  // namespace gpuwitness::kernel
