#include "sources/kernel_log/parser/dates.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <utility>

#include "base/text.h"

namespace gpuwitness::kernel_log {
namespace {

namespace chrono = std::chrono;

constexpr size_t kMaxDateBytes = 80;

// How a month's name starts in English, German, French, Spanish, Portuguese, Italian, Dutch, Polish and Russian.
constexpr std::string_view kMonthNames[] = {"jan jän ene gen sty янв",
                                            "feb fév fev lut фев",
                                            "mar mär mrt мар",
                                            "apr avr abr kwi апр",
                                            "may mai mag mei maj мая май",
                                            "jun juin giu cze июн",
                                            "jul juil lug lip июл",
                                            "aug aoû ago sie авг",
                                            "sep set wrz сен",
                                            "oct okt out ott paź окт",
                                            "nov lis ноя",
                                            "dec dez déc dic gru дек"};

// By their offset in hours. CST and IST are left out, since several large zones share each.
constexpr std::pair<std::string_view, int> kZoneNames[] = {
    {"z", 0},    {"utc", 0},   {"gmt", 0},   {"wet", 0},   {"west", 1},  {"bst", 1},  {"cet", 1},
    {"cest", 2}, {"eet", 2},   {"sast", 2},  {"eest", 3},  {"msk", 3},   {"hkt", 8},  {"jst", 9},
    {"kst", 9},  {"aest", 10}, {"aedt", 11}, {"nzst", 12}, {"nzdt", 13}, {"edt", -4}, {"est", -5},
    {"cdt", -5}, {"mdt", -6},  {"mst", -7},  {"pdt", -7},  {"pst", -8}};

std::optional<unsigned> month_named(std::string_view word) {
  static const auto kStarts = [] {
    std::vector<std::pair<std::string_view, unsigned>> starts;
    for (unsigned month = 1; month <= 12; ++month) {
      for (const std::string_view start : split(kMonthNames[month - 1], " ")) starts.emplace_back(start, month);
    }
    return starts;
  }();
  const std::string name = lower(word);
  for (const auto& [start, month] : kStarts) {
    if (name.starts_with(start)) return month;
  }
  return std::nullopt;
}

Date utc_date(Time time) {
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  return {static_cast<int>(date.year()),
          static_cast<unsigned>(date.month()),
          static_cast<unsigned>(date.day()),
          time - day,
          1s,
          0ms};
}

// Ten digits, with or without a fraction, or thirteen for milliseconds.
std::optional<Date> parse_unix_seconds(std::string_view text) {
  if (const auto milliseconds = text.size() == 13 ? parse_integer<int64_t>(text) : std::nullopt)
    return utc_date(Time(Duration(*milliseconds)));
  if (before(text, ".").size() != 10 || !parse_integer<uint64_t>(before(text, "."))) return std::nullopt;
  const auto number = consume_decimal(text);
  if (!number || !text.empty()) return std::nullopt;
  return utc_date(Time(chrono::round<Duration>(chrono::duration<double>(*number))));
}

// Takes a date apart, one number or word at a time, since each language has its own order.
class DateParser {
 public:
  explicit DateParser(std::string_view text) : text_(text) {}

  std::optional<Date> parse() {
    while (!text_.empty()) {
      if (!read_next()) return std::nullopt;
    }
    if (!month_ || !day_ || *month_ > 12 || *day_ > 31) return std::nullopt;
    date_.month = *month_;
    date_.day = *day_;
    constexpr int kLeapYear = 2000;
    const bool exists =
        (chrono::year(date_.year.value_or(kLeapYear)) / chrono::month(*month_) / chrono::day(*day_)).ok();
    return exists ? std::optional(date_) : std::nullopt;
  }

 private:
  bool has_time() const { return date_.precision < 24h; }

  bool read_next() {
    const char first = text_[0];
    if (is_digit(first)) return read_number();
    if ((first == '+' || first == '-') && has_time()) return read_offset();
    if (contains(" ,.", {&first, 1}) || first == '_' || first == '-') {
      text_.remove_prefix(1);
      return true;
    }
    const std::string_view word = text_.substr(0, text_.find_first_of("0123456789 ,.+-_"));
    text_.remove_prefix(word.size());
    return !word.empty() && read_word(word);
  }

  bool read_number() {
    const std::string_view digits = text_.substr(0, text_.find_first_not_of("0123456789"));
    if (text_.substr(digits.size()).starts_with(':')) return !has_time() && read_time_of_day();
    const auto number = consume_integer<uint16_t>(text_);
    if (!number) return false;
    if (digits.size() == 4) return !date_.year && read_after_year(*number);
    if (consume(text_, "月") || consume(text_, "월")) {
      month_ = number;
      return true;
    }
    return !std::exchange(day_, number);
  }

  // "-03-02" or "/03/02" may follow.
  bool read_after_year(int year) {
    date_.year = year;
    if (month_ || !(consume(text_, "-") || consume(text_, "/"))) return true;
    month_ = consume_integer<uint8_t>(text_);
    if (consume(text_, "-") || consume(text_, "/")) day_ = consume_integer<uint8_t>(text_);
    return month_ && day_;
  }

  bool read_time_of_day() {
    if (const auto time = consume_time_of_day(text_)) {
      date_.time_of_day = *time;
      date_.precision = 1s;
      return true;
    }
    const auto hours = consume_integer<uint8_t>(text_);
    const auto minutes = consume(text_, ":") ? consume_integer<uint8_t>(text_) : std::nullopt;
    const auto secs = consume(text_, ":") ? consume_integer<uint8_t>(text_) : std::nullopt;
    if (!hours || !minutes || *hours > 23 || *minutes > 59 || secs > 59) return false;
    date_.time_of_day = chrono::hours(*hours) + chrono::minutes(*minutes) + chrono::seconds(secs.value_or(0));
    date_.precision = secs ? 1s : 1min;
    return true;
  }

  // "+08", "+0800" or "+08:00"
  bool read_offset() {
    const int sign = text_[0] == '+' ? 1 : -1;
    text_.remove_prefix(1);
    const size_t size = text_.size();
    auto number = consume_integer<uint16_t>(text_);
    if (!number) return false;
    int hhmm = size - text_.size() > 2 ? *number : *number * 100;
    if (consume(text_, ":")) hhmm += consume_integer<uint8_t>(text_).value_or(0);
    date_.utc_offset = sign * (chrono::hours(hhmm / 100) + chrono::minutes(hhmm % 100));
    return hhmm < 2400;
  }

  // A weekday can look like a month, as "mar." does in French. The month comes later, and so replaces it.
  bool read_word(std::string_view word) {
    if (word == "T") return true;
    const std::string name = lower(word);
    const auto* zone = std::ranges::find(kZoneNames, name, [](const auto& row) { return row.first; });
    if (zone != std::end(kZoneNames)) {
      if (!date_.utc_offset) date_.utc_offset = chrono::hours(zone->second);
    } else if (name == "am" || name == "pm") {
      date_.time_of_day = date_.time_of_day % 12h + (name == "pm" ? 12h : 0h);
    } else if (const auto month = has_time() && month_ ? std::nullopt : month_named(word)) {
      month_ = month;
    }
    return true;
  }

  std::string_view text_;
  Date date_{.precision = 24h};
  std::optional<unsigned> month_;
  std::optional<unsigned> day_;
};

// How far local time is ahead of UTC when the clocks show `local`. The C library takes a lock and looks at a file for
// this, so the last answer for an even and for an odd year is kept.
Duration local_offset(Time local) {
  thread_local std::array<std::optional<std::pair<Time, Duration>>, 2> answers;
  auto& last = answers[chrono::floor<chrono::years>(local.time_since_epoch()).count() & 1];
  const Time hour = chrono::floor<chrono::hours>(local);
  if (last && last->first == hour) return last->second;
  const std::time_t as_if_utc = chrono::floor<chrono::seconds>(hour).time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&as_if_utc, &parts);
  parts.tm_isdst = -1;
  last = {hour, chrono::seconds(as_if_utc - std::mktime(&parts))};
  return last->second;
}

}  // namespace

std::optional<Date> parse_date(std::string_view text) {
  if (text.empty() || text.size() > kMaxDateBytes) return std::nullopt;
  const auto unix_date = parse_unix_seconds(text);
  return unix_date ? unix_date : DateParser(text).parse();
}

Time time_of(const Date& date, Time latest) {
  const auto in_year = [&](int year) {
    const Time shown =
        chrono::sys_days(chrono::year(year) / chrono::month(date.month) / chrono::day(date.day)) + date.time_of_day;
    return shown - (date.utc_offset ? *date.utc_offset : local_offset(shown));
  };
  if (date.year) return in_year(*date.year);
  // The date's zone may be in the next year already.
  const int year = utc_date(latest + 24h).year.value_or(0);
  const bool is_later_month = date.month > utc_date(latest + 24h).month;
  if (!is_later_month && in_year(year) <= latest) return in_year(year);
  return in_year(year - 1) <= latest ? in_year(year - 1) : in_year(year - 2);
}

Date local_date(Time time) {
  Date date = utc_date(time + local_offset(time + local_offset(time)));
  date.utc_offset.reset();
  return date;
}

std::optional<Time> likely_time(std::string_view date, Time now) {
  const auto parsed = parse_date(date);
  return parsed ? std::optional(time_of(*parsed, now + 24h)) : std::nullopt;
}

}  // namespace gpuwitness::kernel_log
