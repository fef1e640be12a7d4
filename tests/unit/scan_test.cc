// The times that scan reads, and its verdict.
#include "apps/scan/scan.h"

#include <gtest/gtest.h>

#include "sources/kernel_log/parser/dates.h"

namespace gpuwitness::scan {
namespace {

Time at(std::string_view text) { return consume_time(text).value(); }

TEST(Dates, AreReadInEveryLoggersWords) {
  const Time now = at("2027-01-05T12:00:00Z");
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"Dec 15 11:49:53", "2026-12-15T11:49:53"},
      {"Jan  2 11:49:53", "2027-01-02T11:49:53"},
      {"Sun Feb 23 12:24:18 2025", "2025-02-23T12:24:18"},
      {"Aug 04 2025 07:10:02", "2025-08-04T07:10:02"},
      {"Wed 19 May 2021 01:43:40 PM EDT", "2021-05-19T17:43:40"},
      {"Tue Mar  3 12:00:01 AM UTC 2026", "2026-03-03T00:00:01"},
      {"mar. 25 août 2020 20:30:39 CEST", "2020-08-25T18:30:39"},
      {"Do 24. Jul 15:29:56 CEST 2025", "2025-07-24T13:29:56"},
      {"Пт ноя 11 12:23:49 +05 2022", "2022-11-11T07:23:49"},
      {"2025年 07月 18日 星期五 18:50:28 CST", "2025-07-18T18:50:28"},
      {"Dec25 11:11", "2026-12-25T11:11:00"},
      {"Mon 2026-03-02 08:15:07 -03:30", "2026-03-02T11:45:07"},
      {"2026/03/02 08:15:07", "2026-03-02T08:15:07"},
  };
  for (const auto& [text, want] : cases) {
    auto date = kernel_log::parse_date(text);
    ASSERT_TRUE(date) << text;
    date->utc_offset = date->utc_offset.value_or(0ms);
    EXPECT_EQ(format_time(kernel_log::time_of(*date, now)).substr(0, 19), want);
  }
  for (const std::string_view text :
       {"", "12:00:00", "Feb 30 12:00:00", "03/02/2026 08:15:07", "2026-13-01", "Mar 3 25:00"})
    EXPECT_FALSE(kernel_log::parse_date(text)) << text;
}

TEST(Window, TakesTheUsualSpellings) {
  const Time now = at("2026-03-03T09:00:00Z");
  const std::pair<std::string_view, Duration> cases[] = {{"now", 0s},
                                                         {"2h", 2h},
                                                         {"-1h30m", 90min},
                                                         {"90 minutes ago", 90min},
                                                         {"2 Days ago", 48h},
                                                         {"1 week ago", 168h},
                                                         {"now-6h", 6h},
                                                         {"@1772524800", 1h},
                                                         {"03:00 UTC", 6h},
                                                         {"2026-03-03T11:00+08:00", 6h},
                                                         {"Mar 3 3:00 UTC", 6h},
                                                         {"2026-03-02 09:00:00z", 24h},
                                                         {"1 hour 30 min ago", 90min}};
  for (const auto& [text, age] : cases)
    EXPECT_EQ(parse_window(text, "", now).value_or(Window()).since, now - age) << text;

  const Window day = parse_window("yesterday", "yesterday", now).value();
  EXPECT_EQ(day.until.value() - day.since.value(), 24h - 1ms);
  EXPECT_EQ(parse_window("yesterday 22:00", "", now).value().since, day.since.value() + 22h);
  EXPECT_LE(parse_window("23:59", "", now).value().since, now);
}

TEST(ScanVerdict, UnreadInputIsNoProofOfHealth) {
  ScanResult result{
      .findings = {{.event_class = EventClass::kApplication}}, .hosts = {{}}, .problems = {"cannot read"}};
  conclude(result);
  EXPECT_EQ(result.verdict, Health::kUnknown);
  EXPECT_FALSE(result.first_cause);
}

TEST(ScanVerdict, TheFirstCauseIsADevicesOwnWorstFault) {
  constexpr Pci kFirst{.bus = 1};
  constexpr Pci kSecond{.bus = 2};
  ScanResult result{.findings = {{.code = 154, .pci = kFirst, .event_class = EventClass::kFatal, .node_wide = true},
                                 {.code = 63, .pci = kSecond, .event_class = EventClass::kWarning},
                                 {.code = 79, .pci = kSecond, .event_class = EventClass::kFatal}},
                    .hosts = {{}}};
  conclude(result);
  EXPECT_EQ(result.verdict, Health::kUnhealthy);
  EXPECT_EQ(result.first_cause.value().code, 79);
}

}  // namespace
}  // namespace gpuwitness::scan
