#include "apps/gateway/fleet/filter.h"

#include <cctype>

#include "base/text.h"

namespace gpuwitness::gateway {
namespace {

constexpr size_t kMaxFilterBytes = 4096;
constexpr size_t kMinUuidPart = 8;  // so that the node "gpu-17" is not taken for the start of a UUID
constexpr std::string_view kFullWidthSpace = "\xe3\x80\x80";
constexpr std::string_view kFullWidthComma = "\xef\xbc\x8c";

// In lower case, with one space after each word.
std::string spaced_words(std::string_view filter) {
  std::string text = lower(filter.substr(0, kMaxFilterBytes));
  for (const std::string_view separator : {kFullWidthSpace, kFullWidthComma, kNoBreakSpace, {"\t"}, {"\n"}, {","}})
    text = replace_all(text, separator, " ");
  std::string words;
  for (const std::string_view word : split(text, " ")) {
    if (!word.empty()) words += fmt::format("{} ", word);
  }
  return words;
}

// The tags that each spelling stands for: the name in JSON, and the name in each language.
const std::map<std::string, std::set<std::string>>& tags_by_spelling() {
  static const auto kTags = [] {
    std::map<std::string, std::set<std::string>> tags = {{"withdrawn ", {"state.out_of_service"}}};
    for (const catalog::Language language : catalog::Language::all()) {
      for (const auto& [tag, text] : language.names()) {
        if (!tag.starts_with("state.") && !tag.starts_with("kind.") && !tag.starts_with("action.")) continue;
        const std::string_view own_name = after(tag, ".");
        for (const std::string& spelling : {text, std::string(own_name), replace_all(own_name, "_", " ")})
          tags[spaced_words(spelling)].insert(tag);
      }
    }
    return tags;
  }();
  return kTags;
}

// "xid 79", "xid79" or "xid-79", as the tag "xid 79".
std::optional<std::string> consume_code(std::string_view& text) {
  for (const std::string_view kind : {"xid", "sxid"}) {
    std::string_view rest = text;
    if (!consume(rest, kind)) continue;
    rest.remove_prefix(std::min(rest.find_first_not_of(" -_:="), rest.size()));
    const auto code = consume_integer<int>(rest);
    if (!code || !consume(rest, " ")) continue;
    text = rest;
    return fmt::format("{} {}", kind, *code);
  }
  return std::nullopt;
}

std::set<std::string> tags_of(const FleetNode& node) {
  std::set<std::string> tags = {fmt::format("state.{}", name(node.health))};
  const auto add_if = [&](bool applies, const char* tag) {
    if (applies) tags.insert(tag);
  };
  add_if(node.silent, "state.silent");
  add_if(node.paused, "state.paused");
  add_if(node.seen_through == SeenThrough::kDcgm, "state.dcgm");
  for (const FleetGpu& gpu : node.gpus) {
    if (gpu.health != Health::kHealthy) tags.insert(fmt::format("state.{}", name(gpu.health)));
    add_if(!gpu.in_service.value_or(true), "state.out_of_service");
    add_if(gpu.hold.has_value(), "state.held");
  }
  for (const FleetIncident& incident : node.incidents) {
    tags.insert({"kind." + incident.kind, "action." + incident.action});
    if (incident.code) tags.insert(fmt::format("{} {}", incident.kind, *incident.code));
    add_if(incident.drill, "state.drill");
    add_if(incident.ack.has_value(), "state.acknowledged");
  }
  return tags;
}

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

enum class Ending : bool {
  kWholeWord,    // "a10" is in neither "a100" nor "a10g"
  kWholeNumber,  // "gpu" is in "gpu01", and "gpu-1" is not in "gpu-17"
};

// Whether `word` begins a part of `text`, and ends there as `ending` asks.
bool has_part(std::string_view text, std::string_view word, Ending ending) {
  const std::string all = lower(text);
  for (size_t at = all.find(word); at != std::string::npos; at = all.find(word, at + 1)) {
    const char next = all[at + word.size()];  // a string ends in NUL
    const bool starts_inside = at > 0 && is_alphanumeric(all[at - 1]) && is_alphanumeric(word.front());
    const bool ends_inside = ending == Ending::kWholeWord ? is_alphanumeric(word.back()) && is_alphanumeric(next)
                                                          : is_digit(word.back()) && is_digit(next);
    if (!starts_inside && !ends_inside) return true;
  }
  return false;
}

bool is_of_cluster(const FleetNode& node, std::string_view word) {
  return contains("/" + lower(node.cluster) + "/", fmt::format("/{}/", word));
}

bool describes_gpu(std::string_view word, const FleetGpu& gpu) {
  const bool is_driver = gpu.driver == word || gpu.driver.starts_with(fmt::format("{}.", word));
  const bool is_address = contains(word, ":") && contains(gpu.pci, word);
  const bool is_uuid = word.size() >= kMinUuidPart && contains(lower(gpu.uuid), word);
  const bool is_of_hold = gpu.hold && has_part(gpu.hold->who_and_why(), word, Ending::kWholeWord);
  return is_driver || is_address || is_uuid || is_of_hold || has_part(gpu.model, word, Ending::kWholeWord);
}

bool describes(std::string_view word, const FleetNode& node) {
  if (std::ranges::any_of(node.gpus, [&](const FleetGpu& gpu) { return describes_gpu(word, gpu); })) return true;
  // A number is a code, a model or a driver. Most names have one too, and would bury those.
  if (parse_integer<int>(word)) return node.node == word || node.cluster == word;
  if (is_of_cluster(node, word)) return true;
  const size_t slash = word.rfind('/');
  if (slash == std::string_view::npos || !is_of_cluster(node, word.substr(0, slash)))
    return has_part(node.node, word, Ending::kWholeNumber);
  return word.ends_with('/') || has_part(node.node, word.substr(slash + 1), Ending::kWholeNumber);
}

}  // namespace

Filter::Filter(std::string_view text) {
  const std::string words = spaced_words(text);
  for (std::string_view rest = words; !rest.empty();) terms_.push_back(consume_term(rest));
}

Filter::Term Filter::consume_term(std::string_view& text) {
  if (const auto code = consume_code(text)) return {.tags = {*code}};
  Term term{.word = std::string(before(text, " "))};
  size_t length = term.word.size() + 1;
  // In the map's order, "reset required" comes after "reset", so the longest spelling wins.
  for (const auto& [spelling, tags] : tags_by_spelling()) {
    if (!text.starts_with(spelling)) continue;
    term.tags = tags;
    length = spelling.size();
  }
  if (const auto code = parse_integer<int>(term.word))
    term.tags = {fmt::format("xid {}", *code), fmt::format("sxid {}", *code)};
  // A kind, such as "cpu", can also be a part of a name.
  if (term.is_state() || length > term.word.size() + 1) term.word.clear();
  text.remove_prefix(length);
  return term;
}

bool Filter::matches(const FleetNode& node) const {
  const std::set<std::string> tags = tags_of(node);
  return std::ranges::all_of(terms_, [&](const Term& term) {
    const bool has_tag = std::ranges::any_of(term.tags, [&](const std::string& tag) { return tags.contains(tag); });
    return has_tag || (!term.word.empty() && describes(term.word, node));
  });
}

Detail Filter::detail() const {
  const bool has_only_tags = std::ranges::all_of(terms_, [](const Term& term) { return term.word.empty(); });
  return has_only_tags ? Detail::kOverview : Detail::kEveryGpu;
}

Filter Filter::part(bool of_states) const {
  Filter part;
  for (const Term& term : terms_) {
    if (term.is_state() == of_states) part.terms_.push_back(term);
  }
  return part;
}

void keep_matching(Fleet& fleet, const Filter& filter) {
  if (!filter.empty()) std::erase_if(fleet.nodes, [&](const FleetNode& node) { return !filter.matches(node); });
}

}  // namespace gpuwitness::gateway
