// Times and durations, and their text. Nothing here reads a clock, and any thread may call it.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace gpuwitness {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;

// One instant on both clocks. People read `wall`. Order and waiting use `uptime`, which no clock
// correction moves, and which means nothing in another boot.
struct Moment {
  Time wall{};
  Duration uptime{};

  Moment operator+(Duration d) const { return {wall + d, uptime + d}; }
};

// RFC 3339 in UTC, with milliseconds.
std::string format_time(Time time);
inline std::string whole_seconds(Time time) { return format_time(time).substr(0, 19) + "Z"; }
// For people: "2026-06-10 03:12:09 UTC".
std::string plain_time(Time time);
// Removes a leading RFC 3339 time from `text`. Also takes a comma before the fraction and a zone
// without a colon, as dmesg and journalctl write them.
std::optional<Time> consume_time(std::string_view& text);
// Removes a leading HH:MM:SS with an optional fraction.
std::optional<Duration> consume_time_of_day(std::string_view& text);

// "90s", "1.5h", "1h30m"; the units are ms, s, m, h and d.
std::optional<Duration> parse_duration(std::string_view text);
// The two largest units: "3h12m".
std::string format_duration(Duration duration);

inline double seconds(Duration d) { return static_cast<double>(d.count()) / 1000; }

}  // namespace gpuwitness
