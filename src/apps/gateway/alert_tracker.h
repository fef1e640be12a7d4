// Turns the alerts that Alertmanager or Nightingale sends into notifications.
//
// A "resolved" is never believed, since a rule also stops firing when its node falls silent. It only makes the gateway
// ask Prometheus, and what that shows decides the notification:
//
//   no new sample                       contact lost; the gateway keeps asking
//   as bad as before, or worse          the "resolved" was false; the gateway sends the reminders itself
//   degraded, after unhealthy           still degraded
//   healthy, with evidence of repair    recovered
//   healthy, without it                 closed
#pragma once

#include <map>

#include "alerting/store.h"
#include "apps/gateway/alert.h"
#include "apps/gateway/prometheus.h"

namespace gpuwitness::gateway {

// What is remembered of the trouble of one GPU or node, from its first alert until a sample shows that it is over.
// The metrics and the store call it a case. A severity of "healthy" stands for none.
struct AlertState {
  // The latest of its worst alerts. Its node and GPU are replaced by the names under which an agent reports them.
  Alert alert;
  bool about_health = false;                   // its rules read an agent's health series
  std::map<std::string, Health> firing_rules;  // those that have fired and not resolved, with their severities
  Time since{};
  // Set if it replaced an earlier fault whose end was never notified: the start of that fault. A "recovered" then
  // needs evidence for both.
  std::optional<Time> unnotified_since;
  // Its "firing" has the same start as a fault that is already over, so it may be a delayed copy of an old webhook.
  // Prometheus is asked before anything is sent. Not stored.
  bool may_be_late = false;
  Time last_checked_at{};                       // when Prometheus was last asked for its health; not stored
  Health notified_severity = Health::kHealthy;  // of the latest notification
  Time last_notified_at{};
  Time last_received_at{};  // of a webhook, or of a sample that shows that the trouble goes on
  bool wants_reminder = false;
  bool contact_lost = false;  // the latest notification was "contact lost"
  bool drill = false;
  bool replay = false;
  bool is_over = false;             // it is kept for another day, as the same "resolved" can come again
  std::vector<Incident> incidents;  // as last seen open
  std::vector<Incident> unproven;   // those that ended without evidence of repair; Prometheus may forget them
};

// Not thread-safe, except for dropped().
class AlertTracker {
 public:
  static constexpr std::string_view kPrefix = "case/";  // of an AlertState's name in the store

  // `stored` is what earlier edits left under kPrefix. `repeat` is the time between reminders.
  AlertTracker(const std::map<std::string, std::string>& stored, Prometheus& prometheus, Duration repeat);

  // Notes a webhook's alerts. It neither blocks nor notifies.
  void receive(const Delivery& delivery, Time now);
  // Gives the notifications that are due, and adds to `edits` all that has changed since the last call. It blocks for
  // one round of queries to Prometheus.
  std::vector<alerting::Notification> evaluate(Time now, alerting::Store::Edits& edits);

  // How many states are not over.
  size_t open_count() const;
  // How many alerts found no room.
  uint64_t dropped() const { return dropped_; }

 private:
  using Notification = alerting::Notification;
  struct Evidence;

  void receive_alert(const Alert& alert, bool is_repeat, Time now);
  void evaluate_state(AlertState& state, Time now, std::vector<Notification>& notifications);
  void verify_firing(AlertState& state, Time now);
  std::optional<Notification> evaluate_firing(AlertState& state, Time now);

  std::optional<Notification> evaluate_resolved(AlertState& state, Time now);
  Evidence read_health(AlertState& state, Time now);
  Result<bool> waits_for_unhealthy_gpu(const AlertState& state);
  Result<> read_closes(AlertState& state, Time now, Evidence& evidence);
  std::optional<Notification> on_no_evidence(AlertState& state, Time now);
  std::optional<Notification> on_fault_persists(AlertState& state, Health health, Time now);
  Notification on_improvement(AlertState& state, Evidence evidence, Time now);

  bool is_own_reminder_due(const AlertState& state, Time now) const;
  void refresh_incidents(AlertState& state);
  Notification notify(alerting::NotificationType type, AlertState& state, Time now);
  void forget_old_states(Time now, alerting::Store::Edits& edits);
  void store_changed_states(Time now, alerting::Store::Edits& edits);

  Prometheus& prometheus_;
  Duration repeat_;
  std::map<std::string, AlertState> states_;
  std::map<std::string, std::string> stored_;  // each state's JSON, as it was last given to the store
  std::atomic<uint64_t> dropped_ = 0;
};

}  // namespace gpuwitness::gateway
