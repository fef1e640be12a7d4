// What the gateway remembers of each alert, and how a webhook changes that. Pure.
#pragma once

#include "alerting/alert_state.h"
#include "apps/gateway/alerts/alert.h"
#include "apps/gateway/prometheus/machines.h"

namespace gpuwitness::gateway {

// The trouble of one GPU or node, from its first webhook until it is over. The metrics and the store call it a case.
struct TrackedAlert {
  // The latest of its worst alerts. Its node and GPU are replaced by the names under which an agent reports them.
  Alert alert;
  std::vector<std::string> channels;
  std::map<std::string, Health> firing_rules;  // those that have fired and not resolved, with their severities
  alerting::AlertState state;

  Time latest_start{};  // of any of its rules; a sample from before that is no good news
  // Set if it replaced an earlier fault whose end was never notified: the start of that fault. A "recovered" then
  // needs evidence for both.
  std::optional<Time> unnotified_since;

  Time last_received_at{};  // of a webhook, or of a sample that shows that the trouble goes on
  Time last_news_at{};      // of a webhook in which any alert had changed
  std::string sender;       // of the webhook behind the latest notification
  bool wants_reminder = false;

  std::vector<Incident> incidents;  // as last seen open
  bool replay = false;
  std::vector<Machine> witnesses;  // the machines that have shown the fault; only they can show its end
  bool name_is_shared = false;

  // Healthy if no rule is firing.
  Health firing_severity() const;
  bool has_rule_firing(const Alert& rule) const;
  // A notification may say "recovered" only with evidence for every incident since this time.
  Time evidence_needed_since() const { return std::min(state.since, unnotified_since.value_or(state.since)); }
};

// Whether `alert` is about another fault than the one that is tracked.
bool is_new_fault(const TrackedAlert& tracked, const Alert& alert);
// `previous` is the one that it replaces, if any.
TrackedAlert begin_tracking(const Alert& alert, const TrackedAlert* previous);

// `is_repeat`: nothing in the delivery has changed. `repeat`: the gateway's own time between reminders.
void note_alert(TrackedAlert& tracked, const Alert& alert, const Delivery& delivery, bool is_repeat, Duration repeat,
                Time now);

}  // namespace gpuwitness::gateway
