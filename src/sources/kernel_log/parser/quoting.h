// Tells the kernel's own words from text that it only quotes. Pure functions, which any thread may call.
//
// The kernel prints names that users choose: of programs, files, cgroups and mounts. Such a name can hold a newline
// and a whole Xid line. If that counted, any user could take a GPU out of service or fake its repair.
#pragma once

#include <string_view>

namespace gpuwitness::kernel_log {

// Starts each message of the NVIDIA driver.
constexpr std::string_view kDriverTag = "NVRM: ";

inline bool is_xid(std::string_view message) { return message.starts_with("NVRM: Xid"); }

// Whether the message starts with the name of a task, as in "a.out[4242]: segfault at ...".
bool starts_with_task_name(std::string_view message);

// Whether the lines after the first of this record are the driver's own words.
bool has_trusted_later_lines(std::string_view message);

// Whether `lead`, the text before a match, shows that the match is only quoted: by a program, as in
// "sudo[2167]: ... grep 'NVRM: Xid'", or by one of the kernel's messages about a user's file or cgroup.
bool introduces_quotation(std::string_view lead);

// Whether this message quotes a user's text that is long enough to hold newlines and a forged message.
bool quotes_long_name(std::string_view message);

}  // namespace gpuwitness::kernel_log
