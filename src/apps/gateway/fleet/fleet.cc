// What can be done with a fleet that has been read. Pure.
#include "apps/gateway/fleet/fleet.h"

#include <algorithm>

#include "alerting/notification.h"
#include "base/text.h"
#include "model/event.h"

namespace gpuwitness::gateway {
namespace {

// All that a filter can match. A state or a code stands between two "=", so that "healthy" does not find "unhealthy".
std::string searchable(const FleetNode& node) {
  std::string text = fmt::format("{} ={}= {} {} {}", alerting::full_name(node.cluster, node.node), name(node.health),
                                 node.silent ? "=silent=" : "", node.paused ? "paused" : "",
                                 node.seen_through == SeenThrough::kDcgm ? "dcgm" : "");
  for (const FleetGpu& gpu : node.gpus) {
    text += fmt::format(" {} {} {} {}", gpu.pci, gpu.uuid, gpu.model, gpu.driver);
    if (gpu.health != Health::kHealthy) text += fmt::format(" ={}=", name(gpu.health));
    if (!gpu.in_service.value_or(true)) text += " withdrawn";
    if (gpu.hold) text += " held " + gpu.hold->who_and_why();
  }
  for (const FleetIncident& incident : node.incidents)
    text += fmt::format(" {} {} ={} {}=", incident.title(), incident.action, incident.kind, incident.code.value_or(-1));
  return lower(text);
}

}  // namespace

std::string FleetIncident::title() const {
  const auto known = from_name<Kind>(kind);
  return (drill ? "DRILL " : "") + (known ? gpuwitness::title(*known, code) : kind);
}

void word_incidents(Fleet& fleet, catalog::Language language) {
  for (FleetNode& node : fleet.nodes) {
    for (FleetIncident& incident : node.incidents) {
      if (!incident.details) continue;
      incident.wording = node.seen_through == SeenThrough::kDcgm
                             ? catalog::word_without_agent(*incident.details, language)
                             : catalog::word(*incident.details, language);
    }
  }
}

Detail detail_for(std::string_view filter) {
  bool follows_xid = false;
  for (const std::string_view part : split(filter, " ")) {
    const std::string word = lower(part);
    const bool is_code = word.ends_with("xid") || (follows_xid && parse_integer<int>(word));
    const bool is_state = from_name<Health>(word) || word == "silent" || word == "paused" || word == "withdrawn";
    if (!word.empty() && !is_code && !is_state) return Detail::kEveryGpu;
    follows_xid = word.ends_with("xid");
  }
  return Detail::kOverview;
}

void keep_matching(Fleet& fleet, std::string_view filter) {
  std::vector<std::string> words;
  for (const std::string_view part : split(filter, " ")) {
    const std::string word = lower(part);
    if (parse_integer<int>(word) && !words.empty() && words.back().ends_with("xid")) {
      words.back() = fmt::format("={} {}=", words.back(), word);
      continue;
    }
    words.push_back(from_name<Health>(word) || word == "silent" ? "=" + word + "=" : word);
  }
  std::erase_if(fleet.nodes, [&](const FleetNode& node) {
    const std::string text = searchable(node);
    return !std::ranges::all_of(words, [&](const std::string& word) { return contains(text, word); });
  });
}

}  // namespace gpuwitness::gateway
