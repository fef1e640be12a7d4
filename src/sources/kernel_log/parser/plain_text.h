// Undoes what terminals, editors and exports do to the lines of a log. Pure functions, which any thread may call.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuwitness::kernel_log {

// Starts a terminal's colour sequence.
constexpr char kEscape = '\x1b';

// Whether `text` has no colours, no-break spaces or tabs.
bool is_plain(std::string_view text);
// `text` without colours, and with a space for each no-break space and tab.
std::string to_plain(std::string_view text);

// Whether `line` is JSON or quoted CSV, as a log service exports it.
bool is_export(std::string_view line);
// The quoted strings of such a line, and the text between them.
std::vector<std::string_view> split_at_quotes(std::string_view text);

}  // namespace gpuwitness::kernel_log
