#include "apps/scan/window.h"

#include <re2/re2.h>

#include "base/text.h"
#include "sources/kernel_log/parser/dates.h"

namespace gpuwitness::scan {
namespace {

// From its start, for as long as it is precise.
struct Period {
  Time start;
  Duration length{};
};

// "2h", "-1h30m", "90 minutes ago", "1 week ago", "now-6h"
std::optional<Duration> parse_age(std::string text) {
  static const RE2 kFiller(R"(^(?:now)? ?-| ago$)");
  static const RE2 kUnit(R"((\d) *(?:(s)ec(?:ond)?s?|(m)in(?:ute)?s?|(h)(?:ou)?rs?|(d)ays?|(w)eeks?|([smhdw])) *)");
  RE2::GlobalReplace(&text, kFiller, "");
  RE2::GlobalReplace(&text, kUnit, R"(\1\2\3\4\5\6\7)");
  if (!text.ends_with('w')) return parse_duration(text);
  const auto weeks = parse_integer<uint8_t>(before(text, "w"));
  return weeks ? std::optional<Duration>(*weeks * 7 * 24h) : std::nullopt;
}

// `time_of_day` may be empty, and may have a zone.
std::optional<Period> on_day(Time day, std::string_view time_of_day) {
  const kernel_log::Date local = kernel_log::local_date(day);
  const auto date =
      kernel_log::parse_date(fmt::format("{}-{}-{} {}", local.year.value_or(0), local.month, local.day, time_of_day));
  if (!date || (!time_of_day.empty() && date->precision == 24h)) return std::nullopt;
  return Period{kernel_log::time_of(*date, day), date->precision};
}

// Logs can name zones that are not known, but here a wrong guess would hide faults.
bool has_unknown_zone(std::string_view text) {
  static const RE2 kZoneName(R"((?i)\d:\d\d.*\b([a-z]{2,4}t|[a-z]+/[a-z_]+)\b)");
  std::string zone;
  if (!RE2::PartialMatch(std::string(text), kZoneName, &zone)) return false;
  return !kernel_log::parse_date("2000-01-01 00:00 " + zone).value_or(kernel_log::Date()).utc_offset;
}

bool is_time_of_day(std::string_view text) { return text.find(':') <= 2; }

// In lower case, and with "3:00 am" for "3am".
std::string plainly(std::string_view typed) {
  static const RE2 kWholeHour(R"((^| )(\d\d?) ?([ap]m))");
  std::string text = lower(trim(typed));
  RE2::Replace(&text, kWholeHour, R"(\1\2:00 \3)");
  return text;
}

std::optional<Period> parse_period(std::string_view typed, Time now) {
  const std::string text = plainly(typed);
  std::string_view rest = text;
  if (text == "now") return Period{now};
  if (consume(rest, "today")) return on_day(now, trim(rest));
  if (consume(rest, "yesterday")) return on_day(now - 24h, trim(rest));
  if (const auto age = parse_age(text)) return Period{now - *age};
  if (const auto today = is_time_of_day(text) ? on_day(now, text) : std::nullopt)
    return today->start <= now ? today : on_day(now - 24h, text);
  consume(rest, "@");
  const auto date = kernel_log::parse_date(rest);
  if (!date) return std::nullopt;
  return Period{kernel_log::time_of(*date, now + 24h), date->precision};
}

Result<std::optional<Period>> parse_bound(std::string_view flag, std::string_view text, Time now) {
  if (text.empty()) return std::nullopt;
  if (has_unknown_zone(text)) {
    return fail("--{}: the zone in \"{}\" is ambiguous; write UTC or an offset such as -08:00, or set TZ", flag,
                sanitize(text, 60));
  }
  if (const auto period = parse_period(text, now)) return period;
  return fail(R"(--{}: "{}" is no time; write one like "2026-03-03 03:00", 03:00, yesterday or 2h)", flag,
              sanitize(text, 60));
}

}  // namespace

Result<Window> parse_window(std::string_view since, std::string_view until, Time now) {
  const auto from = parse_bound("since", since, now);
  if (!from) return propagate(from);
  if (*from && (*from)->start > now + 1min)
    return fail("--since ({}) is in the future; check its date and zone", plain_time((*from)->start));
  // A time of day alone is the first after --since.
  const bool follows_since = *from && is_time_of_day(plainly(until));
  const auto to = parse_bound("until", until, follows_since ? (*from)->start + 24h - 1ms : now);
  if (!to) return propagate(to);
  Window window;
  if (const std::optional<Period>& period = *from) window.since = period->start;
  if (const std::optional<Period>& period = *to) window.until = period->start + std::max(period->length - 1ms, 0ms);
  if (window.since && window.until && *window.since > *window.until)
    return fail("--since ({}) is after --until ({}); give both a date", plain_time(*window.since),
                plain_time(*window.until));
  return window;
}

}  // namespace gpuwitness::scan
