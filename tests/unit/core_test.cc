#include <gtest/gtest.h>

#include "base/json.h"
#include "base/text.h"
#include "model/report.h"

namespace gpuwitness {
namespace {

TEST(Printable, KeepsTextAndDefusesTheRest) {
  EXPECT_EQ(sanitize("träger 模型 🙂"), "träger 模型 🙂");
  EXPECT_EQ(sanitize("a\x1b[2J\a\n\tb\x7f"), R"(a\x1b[2J\x07\x0a b\x7f)");
  EXPECT_EQ(sanitize("\xc2\x9b|\xff|\xe2\x80"), R"(\xc2\x9b|\xff|\xe2\x80)");
  EXPECT_EQ(sanitize(std::string{'\xe2', '\x80', '\xae'}), R"(\xe2\x80\xae)");
  EXPECT_EQ(sanitize("ääää", 3), "ää...");
}

TEST(Json, TheLastValueOfAKeyCountsInAnObjectOfAnySize) {
  for (const int others : {1, 1000}) {
    std::string text = R"({"error":"first")";
    for (int key = 0; key < others; ++key) text += fmt::format(R"(,"{0}":0,"error":"{0}")", key);
    EXPECT_EQ(from_json_text<ErrorReply>(text + R"(,"z":0})").value().error, std::to_string(others - 1));
  }
}

TEST(Durations, AreReadAndWritten) {
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("1.5h"), 90min);
  EXPECT_EQ(parse_duration("1d2m"), 24h + 2min);
  for (const char* wrong : {"", "15", "s", "-1s", "1 s", "1w", "nans", "99999999999999999999d"}) {
    EXPECT_FALSE(parse_duration(wrong)) << wrong;
  }
  EXPECT_EQ(format_duration(999ms), "999ms");
  EXPECT_EQ(format_duration(1500ms), "1s");
  EXPECT_EQ(format_duration(3h + 12min + 5s), "3h12m");
}

TEST(Addresses, HaveOneSpelling) {
  for (const char* text : {"00000000:E1:00.0", "0000:e1:00.0", "0000:E1:00"}) {
    EXPECT_EQ(parse_pci(text).value().text(), "0000:e1:00.0");
  }
  for (const char* wrong : {"", "e1:00.0", "0000:e1", "0000:e1:00.8", "0000:g1:00.0"})
    EXPECT_FALSE(parse_pci(wrong)) << wrong;
}

TEST(Json, SurvivesDeepNestingWrongTypesAndBadBytes) {
  EXPECT_FALSE(from_json_text<Report>(std::string(400000, '[')));
  EXPECT_EQ(from_json_text<Report>(R"({"gpus": [{"index": "x"}]})").error().message, "gpus: index: expected a number");
  EXPECT_EQ(from_json_text<Report>(R"({"gpus": [{"index": 1e300}]})").error().message,
            "gpus: index: expected a number in its range");
  EXPECT_EQ(from_json_text<Report>(R"({"node": "a", "node": "b"})").value().node, "b");
  EXPECT_EQ(from_json_text<Report>(to_json_text(Report{.node = "a\xff"})).value().node, "a\xef\xbf\xbd");
}

}  // namespace
}  // namespace gpuwitness
