#include "alerting/notification.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/result.h"
#include "base/text.h"

namespace gpuwitness::alerting {

bool is_final(NotificationType type) {
  using enum NotificationType;
  return type != kFiring && type != kReminder && type != kStillDegraded && type != kContactLost &&
         type != kAcknowledged;
}

std::string make_alert_id(std::string_view key) { return fmt::format("{:016x}", stable_hash(key)); }

std::vector<Incident> faults_of_other_gpus(const std::vector<Incident>& incidents, const Subject& subject) {
  std::map<Pci, Incident> worst;
  for (const Incident& incident : incidents) {
    const bool is_of_other_gpu = incident.scope == Scope::kGpu && incident.pci && incident.pci != subject.pci;
    if (!is_of_other_gpu || incident.severity != Health::kUnhealthy || incident.drill) continue;
    Incident& kept = worst.try_emplace(*incident.pci, incident).first->second;
    if (incident.action > kept.action) kept = incident;
  }
  std::vector<Incident> faults;
  faults.reserve(worst.size());
  for (auto& [pci, incident] : worst) faults.push_back(std::move(incident));
  return faults;
}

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
    const auto [place, is_new] =
        places.try_emplace({full_name(notification.cluster, notification.node), notification.type, notification.drill,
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
    first.name_is_shared = first.name_is_shared || notification.name_is_shared;
    std::erase_if(first.other_faults, [&](const Incident& fault) {
      return std::ranges::count(notification.subjects, fault.pci, &Subject::pci) > 0;
    });
  }
  return merged;
}

}  // namespace gpuwitness::alerting
