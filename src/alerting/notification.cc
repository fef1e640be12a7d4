#include "alerting/notification.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace gpuwitness::alerting {

bool may_be_unrepaired(const Incident& closed) {
  return !closed.drill && is_on_trust(closed.closed_by) && closed.closed_by != ClosedBy::kWithdrawn;
}

News closing_news(const std::vector<Incident>& closed, bool drill) {
  if (drill) return News::kDrillEnded;
  const bool on_trust =
      std::ranges::any_of(closed, [](const Incident& one) { return !one.drill && is_on_trust(one.closed_by); });
  return on_trust ? News::kClosed : News::kRecovered;
}

std::vector<Card> merged_by_node(std::vector<Card> cards) {
  constexpr size_t kMostSubjects = 64;
  std::vector<Card> merged;
  std::map<std::tuple<std::string, News, bool, std::string>, size_t> places;
  for (Card& card : cards) {
    // A card that has only an alert's words cannot share them.
    const auto [place, is_new] =
        places.try_emplace({card.node, card.news, card.drill, card.incidents.empty() ? card.alert : ""}, merged.size());
    if (is_new || merged[place->second].subjects.size() >= kMostSubjects) {
      place->second = merged.size();
      merged.push_back(std::move(card));
      continue;
    }
    Card& first = merged[place->second];
    first.subjects.insert(first.subjects.end(), card.subjects.begin(), card.subjects.end());
    first.incidents.insert(first.incidents.end(), card.incidents.begin(), card.incidents.end());
    first.severity = std::max(first.severity, card.severity);
    first.unproven.insert(first.unproven.end(), card.unproven.begin(), card.unproven.end());
    first.since = std::min(first.since, card.since);
  }
  return merged;
}

}  // namespace gpuwitness::alerting
