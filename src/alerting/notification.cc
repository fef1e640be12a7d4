#include "alerting/notification.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace gpuwitness::alerting {

bool may_be_unrepaired(const Incident& closed) {
  return !closed.drill && is_on_trust(closed.closed_by) && closed.closed_by != ClosedBy::kCancelled;
}

NotificationType closing_type(const std::vector<Incident>& closed, bool drill) {
  if (drill) return NotificationType::kDrillEnded;
  const bool on_trust = std::ranges::any_of(
      closed, [](const Incident& incident) { return !incident.drill && is_on_trust(incident.closed_by); });
  return on_trust ? NotificationType::kClosed : NotificationType::kRecovered;
}

std::vector<Notification> merged_by_node(std::vector<Notification> notifications) {
  constexpr size_t kMaxSubjects = 64;
  std::vector<Notification> merged;
  std::map<std::tuple<std::string, NotificationType, bool, std::string>, size_t> places;
  for (Notification& notification : notifications) {
    // A notification that has only an alert's words cannot share them.
    const auto [place, is_new] = places.try_emplace({notification.node, notification.type, notification.drill,
                                                     notification.incidents.empty() ? notification.alert : ""},
                                                    merged.size());
    if (is_new || merged[place->second].subjects.size() >= kMaxSubjects) {
      place->second = merged.size();
      merged.push_back(std::move(notification));
      continue;
    }
    Notification& first = merged[place->second];
    first.subjects.insert(first.subjects.end(), notification.subjects.begin(), notification.subjects.end());
    first.incidents.insert(first.incidents.end(), notification.incidents.begin(), notification.incidents.end());
    first.severity = std::max(first.severity, notification.severity);
    first.unproven.insert(first.unproven.end(), notification.unproven.begin(), notification.unproven.end());
    first.since = std::min(first.since, notification.since);
  }
  return merged;
}

}  // namespace gpuwitness::alerting
