// What stands before a kernel message in the many shapes of log: its time, its facility, and where the message begins.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/time.h"

namespace gpuwitness::kernel_log {

struct Prefix {
  size_t size = 0;     // of the part that was understood
  bool known = false;  // the message starts exactly at `size`, so all that follows is one message and no further prefix
  uint32_t times = 1;  // above 1 where rsyslog folded repeats
  std::optional<uint64_t> uptime_us;
  std::optional<uint64_t> sequence;
  std::string_view date;  // in the log's own words; points into the line
  bool injected = false;  // it names a facility other than the kernel's
};

Prefix parse_prefix(std::string_view line);

// The offset of a known prefix inside a line of an unknown shape, as in "gpu-17: [ 1843.308145] NVRM: ..."; npos if
// there is none.
size_t find_inner_prefix(std::string_view line);

// dmesg and journalctl indent the later lines of a record to the width of its prefix.
constexpr bool is_indented(std::string_view line) { return line.starts_with("            "); }

// The kernel begins some messages with the name of a task, which its user chose: "a.out[4242]: segfault at ...".
bool starts_with_task_name(std::string_view message);

// A date that has a year and a zone.
std::optional<Time> exact_time(std::string_view date);
// Also one without: it is taken as local time, in the latest year that does not put it in the future.
std::optional<Time> likely_time(std::string_view date, Time now);

}  // namespace gpuwitness::kernel_log
