#include "base/time.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace gpuwitness {
namespace {

namespace chrono = std::chrono;

struct Unit {
  std::string_view name;
  Duration size;
};
constexpr Unit kUnits[] = {{"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}, {"d", 24h}};
constexpr Duration kMaxDuration = 24h * 3650;

std::optional<unsigned> consume_digits(std::string_view& text, size_t count) {
  if (text.size() < count) return std::nullopt;
  const auto value = parse_integer<unsigned>(text.substr(0, count));
  if (value) text.remove_prefix(count);
  return value;
}

std::optional<Duration> consume_zone(std::string_view& text) {
  if (consume(text, "Z") || consume(text, " UTC")) return 0ms;
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  const int sign = text[0] == '+' ? 1 : -1;
  text.remove_prefix(1);
  const auto hours = consume_digits(text, 2);
  consume(text, ":");
  const auto minutes = consume_digits(text, 2);
  if (!hours || !minutes) return std::nullopt;
  return sign * (chrono::hours(*hours) + chrono::minutes(*minutes));
}

}  // namespace

std::string format_time(Time time) {
  // A log can claim any year, and what is written must be read back.
  time =
      std::clamp<Time>(time, chrono::sys_days(chrono::year(0) / 1 / 1), chrono::sys_days(chrono::year(9999) / 12 / 31));
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(time - day);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

std::string plain_time(Time time) {
  const std::string text = format_time(time);
  return fmt::format("{} {} UTC", text.substr(0, 10), text.substr(11, 8));
}

std::optional<Duration> consume_time_of_day(std::string_view& text) {
  std::string_view rest = text;
  const auto hours = consume_digits(rest, 2);
  const auto minutes = consume(rest, ":") ? consume_digits(rest, 2) : std::nullopt;
  const auto secs = consume(rest, ":") ? consume_digits(rest, 2) : std::nullopt;
  if (!hours || !minutes || !secs || *hours > 23 || *minutes > 59 || *secs > 60) return std::nullopt;
  Duration time = chrono::hours(*hours) + chrono::minutes(*minutes) + chrono::seconds(*secs);
  if (consume(rest, ".") || consume(rest, ",")) {
    for (int weight = 100; !rest.empty() && is_digit(rest[0]); weight /= 10) {
      time += Duration((rest[0] - '0') * weight);
      rest.remove_prefix(1);
    }
  }
  text = rest;
  return time;
}

std::optional<Time> consume_time(std::string_view& text) {
  std::string_view rest = text;
  const auto year = consume_digits(rest, 4);
  const auto month = consume(rest, "-") ? consume_digits(rest, 2) : std::nullopt;
  const auto day = consume(rest, "-") ? consume_digits(rest, 2) : std::nullopt;
  if (!year || !month || !day || !(consume(rest, "T") || consume(rest, " "))) return std::nullopt;
  const auto date = chrono::year(static_cast<int>(*year)) / chrono::month(*month) / chrono::day(*day);
  const auto time = consume_time_of_day(rest);
  const auto zone = consume_zone(rest);
  if (!date.ok() || !time || !zone) return std::nullopt;
  text = rest;
  return chrono::sys_days(date) + *time - *zone;
}

std::optional<Duration> parse_duration(std::string_view text) {
  double total = 0;
  do {
    const auto number = consume_decimal(text);
    const auto* unit = std::ranges::find_if(kUnits, [&](const Unit& u) { return consume(text, u.name); });
    if (!number || *number < 0 || unit == std::end(kUnits)) return std::nullopt;
    total += *number * static_cast<double>(unit->size.count());
  } while (!text.empty());
  if (total > static_cast<double>(kMaxDuration.count())) return std::nullopt;
  return Duration(std::llround(total));
}

std::string format_duration(Duration duration) {
  if (duration < 1s) return fmt::format("{}ms", std::max(duration, 0ms).count());
  size_t i = std::size(kUnits) - 1;
  while (duration < kUnits[i].size) --i;
  std::string out = fmt::format("{}{}", duration / kUnits[i].size, kUnits[i].name);
  const auto rest = duration % kUnits[i].size / kUnits[i - 1].size;
  if (i > 1 && rest > 0) out += fmt::format("{}{}", rest, kUnits[i - 1].name);
  return out;
}

}  // namespace gpuwitness
