#include "apps/gateway/alerts/tracked_alert.h"

#include <algorithm>

#include "model/event.h"

namespace gpuwitness::gateway {
namespace {

using alerting::Phase;

// Alertmanagers that cannot hear each other all send, 15 s apart. Only time tells their copies from a reminder.
constexpr Duration kDuplicateWindow = 40s;
constexpr size_t kMaxRules = 64;  // of one alert

// One rule can fire twice for a GPU: for an Xid, and for the Xid that follows from it. A rule that is not about health
// can fire for anything that its labels tell apart.
std::string rule_key(const Alert& alert) {
  if (basis_of(alert) == Basis::kNotHealth) return alert.fingerprint;
  return fmt::format("{}/{}{}", alert.name, alert.xid.value_or(0), alert.drill ? "/drill" : "");
}

void add_firing_rule(TrackedAlert& tracked, const Alert& alert) {
  // The driver's recovery Xid only follows from another, which names the fault better.
  const bool is_follow_up = tracked.alert.xid && alert.xid == kRecoveryXid;
  if (alert.severity >= tracked.firing_severity() && !is_follow_up) {
    tracked.alert.name = alert.name;
    tracked.alert.summary = alert.summary;
    tracked.alert.severity = alert.severity;
    tracked.alert.starts = alert.starts;
    tracked.alert.xid = alert.xid;
    tracked.alert.drill = alert.drill;
  }
  tracked.latest_start = std::max(tracked.latest_start, alert.starts);
  if (!tracked.state.was_notified()) tracked.state.severity = std::max(tracked.state.severity, alert.severity);
  const bool has_room = tracked.firing_rules.size() < kMaxRules;
  if (has_room || alert.severity > tracked.firing_severity()) tracked.firing_rules[rule_key(alert)] = alert.severity;
}

// The sender's own reminders are passed on, so that its silences and its interval hold. Any other webhook reminds only
// at the gateway's interval.
bool calls_for_reminder(const TrackedAlert& tracked, const Delivery& delivery, bool is_repeat, Duration repeat,
                        Time now) {
  if (tracked.state.phase == Phase::kContactLost || now - tracked.state.notified_at >= repeat) return true;
  const bool is_same_sender = tracked.sender.empty() || tracked.sender == delivery.sender;
  const Time quiet_since = std::max(tracked.state.notified_at, tracked.last_news_at);
  return is_repeat && is_same_sender && now - quiet_since >= kDuplicateWindow;
}

}  // namespace

Health TrackedAlert::firing_severity() const {
  Health worst = Health::kHealthy;
  for (const auto& [rule, severity] : firing_rules) worst = std::max(worst, severity);
  return worst;
}

bool TrackedAlert::has_rule_firing(const Alert& rule) const { return firing_rules.contains(rule_key(rule)); }

bool is_new_fault(const TrackedAlert& tracked, const Alert& alert) {
  const bool started_since_last_heard = alert.starts > tracked.last_received_at;
  if (tracked.state.phase == Phase::kOver) return alert.firing || started_since_last_heard;
  // A real fault is never told as more of a drill, even if Prometheus cannot be asked.
  const bool follows_drill = tracked.alert.drill && tracked.state.drill && !alert.drill;
  if (follows_drill && alert.firing && alert.severity >= tracked.state.severity) return true;
  // A rule that is still firing here has started again, so the earlier fault ended and no "resolved" came.
  const bool rule_restarted = tracked.has_rule_firing(alert) && alert.starts != tracked.alert.starts;
  // A milder alert is no new fault. It leads to "still degraded".
  const bool is_milder = basis_of(alert) == Basis::kAgentHealth && alert.severity < tracked.state.severity;
  return started_since_last_heard && rule_restarted && !is_milder;
}

TrackedAlert begin_tracking(const Alert& alert, const TrackedAlert* previous) {
  TrackedAlert tracked{
      .alert = alert, .state = {.severity = alert.severity, .since = alert.starts}, .latest_start = alert.starts};
  // Of a fault that is first heard of as "resolved", the firing notification came from elsewhere, or was lost.
  if (!alert.firing) {
    tracked.state.phase = Phase::kFiring;
    tracked.state.drill = alert.drill;
  }
  if (previous == nullptr) return tracked;
  const bool agent_can_contradict_it =
      basis_of(alert) == Basis::kAgentHealth || basis_of(alert) == Basis::kAgentSilence;
  if (!agent_can_contradict_it) return tracked;

  const bool has_ended = previous->state.phase == Phase::kOver;
  if (has_ended && alert.firing && alert.starts <= previous->latest_start) {
    tracked.state.phase = Phase::kUnconfirmed;
    tracked.latest_start = previous->latest_start;
  }
  if (!has_ended) {
    tracked.unnotified_since = previous->evidence_needed_since();
    tracked.state.unproven = previous->state.unproven;
    tracked.witnesses = previous->witnesses;
    tracked.name_is_shared = previous->name_is_shared;
  }
  return tracked;
}

void note_alert(TrackedAlert& tracked, const Alert& alert, const Delivery& delivery, bool is_repeat, Duration repeat,
                Time now) {
  tracked.channels = delivery.channels;
  tracked.last_received_at = now;
  if (!is_repeat) tracked.last_news_at = now;
  if (!alert.firing) {
    tracked.firing_rules.erase(rule_key(alert));
    return;
  }
  add_firing_rule(tracked, alert);
  if (!tracked.state.was_notified()) {
    if (tracked.sender.empty()) tracked.sender = delivery.sender;
  } else if (calls_for_reminder(tracked, delivery, is_repeat, repeat, now)) {
    tracked.wants_reminder = true;
    tracked.sender = delivery.sender;
  }
}

}  // namespace gpuwitness::gateway
