// From alerts to notifications. A "resolved" is never believed: it only starts the gateway looking for itself.
#pragma once

#include <map>

#include "alerting/store.h"
#include "apps/gateway/alert.h"
#include "apps/gateway/prometheus.h"

namespace gpuwitness::gateway {

// One subject's trouble, from its first alert until a sample shows it over.
struct AlertState {
  Alert alert;                           // the latest, with the subject as an agent knows it
  bool about_health = false;             // its rules read an agent's health series
  std::map<std::string, Health> firing;  // by rule
  Time since{};
  std::optional<Time> unnotified_since;  // of the faults before it whose end no notification has told
  bool may_be_late = false;              // its "firing" names the start of a fault that is already over
  Time looked_at{};
  Health notified_severity = Health::kHealthy;  // healthy: nothing yet
  Time last_notified_at{};
  Time last_received_at{};
  bool wants_reminder = false;
  bool contact_lost = false;  // and that has been told
  bool drill = false;
  bool replay = false;
  bool over = false;                // kept for a day, as the same "resolved" can come again
  std::vector<Incident> incidents;  // as last seen open
  std::vector<Incident> unproven;   // those that ended without evidence; Prometheus may forget them
};

// Not thread-safe. look() blocks on Prometheus.
class AlertTracker {
 public:
  static constexpr std::string_view kPrefix = "case/";

  // `stored` is what earlier edits left under kPrefix.
  AlertTracker(const std::map<std::string, std::string>& stored, Prometheus& prometheus, Duration repeat);

  void hear(const Delivery& delivery, Time now);
  // The notifications that are due, and into `edits` all that has changed since the last call.
  std::vector<alerting::Notification> look(Time now, alerting::Store::Edits& edits);
  size_t open_cases() const;
  // Alerts that found no room. Thread-safe.
  uint64_t dropped() const { return dropped_; }

 private:
  void hear_one(const Alert& alert, bool is_repeat, Time now);
  void doubt_firing(AlertState& one, Time now);
  std::optional<alerting::NotificationType> while_firing(AlertState& one, Time now);
  std::optional<alerting::Notification> after_resolved(AlertState& one, Time now);
  alerting::Notification make_notification(alerting::NotificationType type, AlertState& one, Time now);
  void learn_incidents(AlertState& one);

  Prometheus& prometheus_;
  Duration repeat_;
  std::map<std::string, AlertState> cases_;
  std::map<std::string, std::string> stored_;
  std::atomic<uint64_t> dropped_ = 0;
};

}  // namespace gpuwitness::gateway
