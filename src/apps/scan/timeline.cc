#include "apps/scan/timeline.h"

#include "base/text.h"
#include "sources/kernel_log/parser/dates.h"

namespace gpuwitness::scan {
namespace {

constexpr Duration kHalfYear = 24h * 183;
// A date that can be this recent is taken to be, however old the other logs are.
constexpr Duration kRecent = 24h * 14;
// A machine whose clock has not been set yet counts from 1970.
constexpr int kFirstCredibleYear = 2005;

std::optional<kernel_log::Date> credible_date(std::string_view text) {
  auto date = kernel_log::parse_date(text);
  return date && date->year.value_or(kFirstCredibleYear) >= kFirstCredibleYear ? date : std::nullopt;
}

std::optional<Time> newest_date_with_year(const std::vector<SavedLog>& logs, Time now) {
  std::optional<Time> newest;
  for (const SavedLog& log : logs) {
    if (log.boots.empty()) continue;
    for (const std::string* text : {&log.boots.front().first.date, &log.boots.back().last.date, &log.collected}) {
      const auto date = credible_date(*text);
      if (date && date->year) newest = std::max(newest, std::optional(kernel_log::time_of(*date, now)));
    }
  }
  return newest;
}

}  // namespace

// Logs that are collected together are of one time. So dates without a year lie near those that have one, or else near
// the time asked about.
Timeline::Timeline(const std::vector<SavedLog>& logs, const Window& window, Time now)
    : window_(window), now_(now), latest_(now + 24h) {
  const auto near = newest_date_with_year(logs, now);
  if (near) latest_ = std::min(latest_, std::max(*near, window.since.value_or(*near)) + kHalfYear);
  if (!near && window.since && window.until) latest_ = std::min(latest_, *window.until + kHalfYear);
}

std::optional<Instant> Timeline::instant_of(std::string_view text, const SavedLog& log) const {
  auto date = credible_date(text);
  if (!date) return std::nullopt;
  if (!date->utc_offset) date->utc_offset = log.utc_offset;
  const auto collected = date->year ? std::nullopt : credible_date(log.collected);
  const bool may_be_recent = now_ - kernel_log::time_of(*date, now_ + 24h) < kRecent;
  Time latest = may_be_recent ? now_ + 24h : latest_;
  if (collected && collected->year) latest = kernel_log::time_of(*collected, latest_) + 24h;
  return Instant{kernel_log::time_of(*date, latest),
                 date->utc_offset ? Instant::Basis::kExactDate : Instant::Basis::kDateWithoutZone, !date->year};
}

std::optional<Instant> Timeline::boot_time_by(const Stamp& stamp, const SavedLog& log) const {
  if (!stamp.uptime_us) return std::nullopt;
  auto instant = instant_of(stamp.date, log);
  if (instant) instant->time -= Duration(*stamp.uptime_us / 1000);
  return instant;
}

void Timeline::rely_on(const Instant& instant) {
  bases_.insert(instant.basis);
  if (instant.has_assumed_year) assumed_years_.insert(kernel_log::local_date(instant.time).year.value_or(0));
}

std::vector<std::string> Timeline::assumptions(size_t undated) const {
  std::vector<std::string> all;
  if (!assumed_years_.empty()) {
    std::vector<std::string> years;
    years.reserve(assumed_years_.size());
    for (const int year : assumed_years_) years.push_back(std::to_string(year));
    all.push_back("dates without a year are of " + join(years, " or "));
  }
  if (bases_.contains(Instant::Basis::kDateWithoutZone))
    all.emplace_back("dates without a zone are in this machine's; set TZ if the hosts had another");
  if (bases_.contains(Instant::Basis::kUptime))
    all.emplace_back("times since a boot count from that boot's date; they can drift by seconds a day");
  if (undated > 0) {
    all.push_back(fmt::format(
        "what has no date ({}) {}", counted(undated, "finding"),
        window_.is_set() ? "lies in the time asked about, after all that has one" : "came after all that has one"));
  }
  return all;
}

}  // namespace gpuwitness::scan
