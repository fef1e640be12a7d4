// The time that a scan asks about.
#pragma once

#include <optional>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

namespace gpuwitness::scan {

// Both ends are included.
struct Window {
  std::optional<Time> since;
  std::optional<Time> until;

  bool is_set() const { return since || until; }
  bool overlaps(Time first, Time last) const { return last >= since.value_or(last) && first <= until.value_or(first); }
};

// The values of --since and --until; either may be empty. `until` lasts to the end of the day, minute or second that it
// names.
Result<Window> parse_window(std::string_view since, std::string_view until, Time now);

}  // namespace gpuwitness::scan
