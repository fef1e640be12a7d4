// Every reason, through every output, in every language.
#include "apps/agent/wording.h"

#include <gmock/gmock.h>
#include <re2/re2.h>

#include "alerting/message.h"
#include "apps/gateway/fleet/fleet.h"
#include "apps/gateway/prometheus/incident_series.h"
#include "base/json.h"
#include "base/json_codec.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "catalog/wording.h"
#include "cli/describe.h"
#include "outputs/http/metrics.h"
#include "outputs/http/redaction.h"
#include "outputs/node_conditions/announcements.h"

namespace gpuwitness {
namespace {

using catalog::Language;
using testing::HasSubstr;
using testing::Not;

std::set<std::string> gaps_in(std::string_view text) {
  static const RE2 kGap(R"(\{(\w+)\})");
  re2::StringPiece rest(text.data(), text.size());
  std::set<std::string> gaps;
  for (std::string gap; RE2::FindAndConsume(&rest, kGap, &gap);) gaps.insert(gap);
  return gaps;
}

// Whether it has English words, beside its gaps.
bool has_words(std::string_view english) {
  std::string text(english);
  RE2::GlobalReplace(&text, R"(\{\w+\}|gpuwitness set-healthy( --incident)?)", "");
  return RE2::PartialMatch(text, "[A-Za-z]{2}");
}

void expect_translated(std::string_view english, std::string_view translation) {
  EXPECT_EQ(english.empty(), translation.empty()) << english;
  EXPECT_EQ(gaps_in(english), gaps_in(translation)) << english;
  if (has_words(english)) {
    EXPECT_NE(english, translation);
  }
}

std::vector<Language> other_languages() {
  std::vector<Language> languages = Language::all();
  std::erase_if(languages, [](Language language) { return language.is_english(); });
  return languages;
}

TEST(Translation, EveryReasonHasOneInEveryLanguage) {
  ASSERT_FALSE(other_languages().empty());
  for (const Language language : other_languages()) {
    const auto& rows = language.messages().reasons;
    EXPECT_EQ(rows.size(), std::size(catalog::en::kReasons));
    for (const catalog::ReasonText& english : catalog::en::kReasons) {
      const auto row = std::ranges::find(rows, english.reason, &catalog::ReasonText::reason);
      ASSERT_NE(row, rows.end()) << language.name() << " lacks " << english.reason;
      expect_translated(english.summary, row->summary);
      expect_translated(english.remedy, row->remedy);
      expect_translated(english.clears_when, row->clears_when);
      expect_translated(english.public_summary, row->public_summary);
    }
  }
}

TEST(Translation, EveryPhraseHasOneInEveryLanguage) {
  for (const Language language : other_languages()) {
    const auto& rows = language.messages().phrases;
    EXPECT_EQ(rows.size(), std::size(catalog::en::kPhrases));
    for (const catalog::PhraseText& english : catalog::en::kPhrases) {
      const auto row = std::ranges::find(rows, english.phrase, &catalog::PhraseText::phrase);
      ASSERT_NE(row, rows.end()) << language.name() << " lacks " << english.phrase;
      expect_translated(english.text, row->text);
    }
  }
}

TEST(Translation, EveryNameThatPeopleSeeHasWordsInEveryLanguage) {
  std::vector<std::string> wanted;
  for (const std::string& kind : all_names<Kind>()) wanted.push_back("kind." + kind);
  for (const std::string& check : all_names<Check>()) wanted.push_back("check." + check);
  for (const ThrottleReasonInfo& reason : known_throttle_reasons())
    wanted.push_back(fmt::format("throttle.{}", reason.name));
  for (const Field field : kAllFields) {
    if (field_info(field).change_policy != FieldInfo::ChangePolicy::kIgnored)
      wanted.push_back(fmt::format("reading.{}", name(field)));
  }
  for (const catalog::PhraseText& english : catalog::en::kNames) wanted.emplace_back(english.phrase);
  for (const Language language : Language::all()) {
    for (const std::string& one : wanted)
      EXPECT_EQ(std::ranges::count(language.messages().names, one, &catalog::PhraseText::phrase), 1) << one;
  }
}

void expect_meaning_translated(std::string_view meaning, Language language) {
  const auto has_row = [&](std::string_view english) {
    return std::ranges::count(language.messages().meanings, english, &catalog::MeaningText::english) > 0;
  };
  if (has_row(meaning)) return;
  for (const std::string_view part : split(meaning, ": "))
    EXPECT_TRUE(has_row(part)) << language.name() << ": " << part;
}

TEST(Translation, EveryXidAndSxidHasOneInEveryLanguage) {
  for (const Language language : other_languages()) {
    for (int code = 0; code < 30000; ++code) {
      const catalog::Entry* entry = catalog::find(code < 10000 ? Kind::kXid : Kind::kSxid, code);
      if (entry != nullptr) expect_meaning_translated(entry->meaning, language);
    }
  }
}

// An incident with this reason for each action, and for each circumstance that changes its words.
std::vector<Incident> incidents_with(const catalog::ReasonText& text) {
  const bool is_from_log = text.clears_when.empty();
  Incident plain{.id = "0123456789ab",
                 .kind = from_name<Kind>(text.reason).value_or(is_from_log ? Kind::kDriverError : Kind::kLink),
                 .index = 3,
                 .pci = Pci{.bus = 0x3b},
                 .severity = Health::kUnhealthy,
                 .reason = std::string(text.reason),
                 .arguments = {{"incident", "0123456789ab"}}};
  if (has_code(plain.kind)) plain.code = plain.kind == Kind::kXid ? 119 : 20034;
  for (const std::string& gap : gaps_in(text.summary)) {
    if (gap != "meaning") plain.arguments[gap] = R"(a "quoted", \ 名字)";
  }
  if (is_from_log) plain.arguments.insert({{"clears", "clears.reboot"}, {"answer", "answer.every_gpu"}});

  std::vector<Incident> incidents;
  for (const std::string& action : all_names<Action>())
    incidents.emplace_back(plain).action = *from_name<Action>(action);
  incidents.emplace_back(plain).drill = true;
  incidents.emplace_back(plain).arguments.insert(
      {{"recurred", "true"}, {"nvidia_smi_index", "2"}, {"expires_after", "3d"}});
  for (Incident& incident : incidents) catalog::word_in_english(incident);
  return incidents;
}

outputs::View view_of(const Incident& incident) {
  return {.report = std::make_shared<const Report>(Report{.node = "a", .incidents = {incident}}),
          .closed = std::make_shared<const std::vector<Incident>>(),
          .events = std::make_shared<const std::vector<EventRecord>>(),
          .changes = std::make_shared<const std::vector<Change>>()};
}

// The series of one metric, as Prometheus would hand them to the gateway.
std::vector<gateway::Sample> scrape(const std::string& metrics, const std::string& metric) {
  static const RE2 kLabel(R"re((\w+)="((?:[^"\\]|\\.)*)")re");
  std::vector<gateway::Sample> samples;
  for (const std::string_view line : split(metrics, "\n")) {
    if (!line.starts_with(metric + "{")) continue;
    gateway::Sample& sample = samples.emplace_back();
    re2::StringPiece rest(line.data(), line.size());
    for (std::string label, value; RE2::FindAndConsume(&rest, kLabel, &label, &value);) {
      RE2::GlobalReplace(&value, R"(\\(.))", R"(\1)");
      if (!value.empty()) sample.labels[label] = value;
    }
  }
  return samples;
}

Incident as_the_gateway_sees(const outputs::View& view) {
  const std::string metrics = http::render_metrics(view);
  const Incident plain = gateway::incident_of(scrape(metrics, "gpuwitness_incident").at(0));
  return gateway::with_reasons({plain}, scrape(metrics, "gpuwitness_incident_reason")).at(0);
}

std::string message_about(const Incident& incident, Language language) {
  const std::vector<alerting::Notification> notifications = {{.node = "a", .incidents = {incident}}};
  return join(alerting::compose(notifications, language).lines, "\n");
}

std::string on_one_line(std::string text) {
  RE2::GlobalReplace(&text, R"(\s+)", " ");
  return text;
}

void expect_says(const std::string& output, const catalog::Wording& wording) {
  EXPECT_THAT(output, HasSubstr(wording.summary));
  EXPECT_THAT(output, HasSubstr(wording.remedy));
  EXPECT_THAT(output, HasSubstr(wording.clears_when));
}

void expect_same_words_everywhere(const Incident& incident, Language language) {
  const catalog::Wording wording = catalog::word(incident, language);
  for (const std::string& text : {wording.summary, wording.remedy, wording.clears_when}) {
    EXPECT_FALSE(text.empty());
    EXPECT_EQ(gaps_in(text), std::set<std::string>()) << text;
  }
  const outputs::View view = view_of(incident);
  const Incident at_gateway = as_the_gateway_sees(view);

  const std::string agents_message = message_about(incident, language);
  expect_says(agents_message, wording);
  EXPECT_EQ(message_about(at_gateway, language), agents_message);

  const net::HttpRequest request{.query = fmt::format("language={}", language.name())};
  const Json on_node_page = Json::parse(agent::serve_wording(request, view, "").body).at(incident.id);
  EXPECT_EQ(on_node_page.at("summary"), wording.summary);
  EXPECT_EQ(on_node_page.at("remedy"), wording.remedy);
  EXPECT_EQ(on_node_page.at("closes_when"), wording.clears_when);

  gateway::Fleet fleet{.nodes = {{.incidents = {{.details = std::make_shared<const Incident>(at_gateway)}}}}};
  gateway::word_incidents(fleet, language);
  const Json on_fleet_page = Json::parse(to_json_text(fleet)).at("nodes").at(0).at("incidents").at(0);
  for (const char* key : {"summary", "remedy", "closes_when"}) EXPECT_EQ(on_fleet_page.at(key), on_node_page.at(key));
}

// The terminal, the report and Kubernetes speak English only.
void expect_english_outputs_agree(const Incident& incident) {
  const catalog::Wording wording = catalog::word(incident, Language());
  const Report report{.node = "a", .incidents = {incident}};
  expect_says(on_one_line(cli::describe(incident, Time(), false)), wording);
  const Json in_report = Json::parse(to_json_text(report)).at("incidents").at(0);
  EXPECT_EQ(in_report.at("reason"), incident.reason);
  EXPECT_EQ(in_report.at("remedy"), wording.remedy);
  if (incident.drill) return;
  EXPECT_THAT(node_conditions::events_of(report, {}).at(0).message, HasSubstr(wording.summary));
}

TEST(Wording, EveryOutputSaysTheSameAboutEveryReason) {
  for (const catalog::ReasonText& text : catalog::en::kReasons) {
    for (const Incident& incident : incidents_with(text)) {
      SCOPED_TRACE(fmt::format("{}, {}", text.reason, name(incident.action)));
      for (const Language language : Language::all()) expect_same_words_everywhere(incident, language);
      expect_english_outputs_agree(incident);
    }
  }
}

TEST(Wording, AMountsPathReachesOnlyTrustedScrapers) {
  Incident full{.id = "1",
                .kind = Kind::kStorage,
                .reason = "disk_full",
                .arguments = {{"path", "/tenant"}},
                .check = Check::kDisks};
  catalog::word_in_english(full);
  EXPECT_THAT(message_about(as_the_gateway_sees(view_of(full)), Language()), HasSubstr("The disk at /tenant"));

  const outputs::View redacted = http::redacted(view_of(full), {});
  EXPECT_THAT(http::render_metrics(redacted) + to_json_text(*redacted.report), Not(HasSubstr("/tenant")));
  const catalog::Wording wording = catalog::word(as_the_gateway_sees(redacted), Language());
  EXPECT_THAT(wording.summary, HasSubstr("A disk is almost full"));
  EXPECT_EQ(wording.remedy, "Make room on it.");
}

TEST(Wording, WithoutAReasonOnlyAKernelWarningIsToldToWait) {
  const std::string wait = Language().say("action.none");
  for (const std::string& kind_name : all_names<Kind>()) {
    const Kind kind = *from_name<Kind>(kind_name);
    if (has_code(kind)) continue;
    for (const Language language : Language::all()) {
      const catalog::Wording wording = catalog::word(Incident{.kind = kind, .action = Action::kNone}, language);
      EXPECT_THAT(wording.remedy, Not(HasSubstr(language.say("action.none")))) << kind_name;
      EXPECT_FALSE(wording.summary.empty() || wording.clears_when.empty()) << kind_name;
    }
  }
  EXPECT_THAT(catalog::word(Incident{.kind = Kind::kXid, .code = 63}, Language()).remedy, HasSubstr(wait));
}

}  // namespace
}  // namespace gpuwitness
