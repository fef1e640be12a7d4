// Parses what loggers put before a kernel message: its time, its facility and a host name. Any thread may call these.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gpuwitness::kernel_log {

struct Prefix {
  size_t size = 0;                    // of the part that was understood
  bool known = false;                 // all of the prefix was understood, so the message is certain to start at `size`
  uint32_t times = 1;                 // above 1 where rsyslog folded repeats
  std::optional<uint64_t> uptime_us;  // the kernel's own time stamp
  std::optional<uint64_t> sequence;   // the record's number, which only /dev/kmsg gives
  std::string_view date;              // in the log's own words; points into the line
  std::string_view host;              // syslog's field, likewise
  bool has_kernel_tag = false;        // its facility or its tag says that the line is from the kernel's log
  bool injected = false;              // its facility is not the kernel's, so a program wrote it to /dev/kmsg
};

Prefix parse_prefix(std::string_view line);

// The offset of a known prefix inside a line of an unknown shape, as in "gpu-17: [ 1843.308145] NVRM: ..."; npos if
// there is none.
size_t find_inner_prefix(std::string_view line);

// dmesg and journalctl indent the later lines of a record to the width of its prefix.
constexpr bool is_indented(std::string_view line) { return line.starts_with("            "); }

}  // namespace gpuwitness::kernel_log
