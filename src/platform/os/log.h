// The program's own log, on standard error. Thread-safe. A write blocks if the reader of the log falls behind.
#pragma once

#include <fmt/core.h>

#include <atomic>

#include "base/enum_names.h"
#include "platform/os/files.h"

namespace gpuwitness::os {

enum class LogLevel : uint8_t { kInfo, kDebug };
constexpr auto names_of(LogLevel) { return name_list("info", "debug"); }

// Set by --log-level, before any thread starts.
inline std::atomic<LogLevel> log_level = LogLevel::kInfo;

inline bool logs_debug() { return log_level == LogLevel::kDebug; }

// One message, in one write. Text from outside must be sanitized already.
template <class... Args>
void log(fmt::format_string<Args...> format, Args&&... args) {
  write_all(STDERR_FILENO, "gpuwitness: " + fmt::format(format, std::forward<Args>(args)...) + "\n");
}

// What was run, or why a decision was taken. It must hold no token, key or webhook address.
template <class... Args>
void log_debug(fmt::format_string<Args...> format, Args&&... args) {
  if (logs_debug()) log("debug: {}", fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace gpuwitness::os
