#include "apps/gateway/alert_tracker.h"

#include <algorithm>
#include <utility>

#include "apps/gateway/impact.h"
#include "apps/gateway/lookup.h"
#include "base/json.h"
#include "model/event.h"
#include "platform/os/log.h"

namespace gpuwitness::gateway {
namespace {

using alerting::NotificationType;

// A reminder looks like a retry, or like the same alert from a second Alertmanager. Only time tells them apart.
constexpr Duration kDuplicateWindow = 10s;
// As long as the alert rules hold on to a node that was taken away.
constexpr Duration kForgetAfter = 24h * 7;
constexpr Duration kKeepWhenOver = 24h;
// No "resolved" comes for an alert that ends under a silence, or while its sender restarts. So the gateway checks.
constexpr Duration kVerifyFiringEvery = 1min;

constexpr size_t kMaxStates = 50000;
constexpr size_t kMaxRules = 64;     // of one state
constexpr size_t kMaxUnproven = 64;  // likewise

std::string subject_key(const alerting::Subject& subject) {
  if (subject.pci) return subject.pci->text();
  if (!subject.uuid.empty()) return subject.uuid;
  return subject.index ? std::to_string(*subject.index) : "node";
}

// The rules that read one health series share a state, so that unhealthy can become "still degraded". Any other
// rule has a state of its own, as the agent's health may know nothing of what that rule is about.
std::string state_key(const Alert& alert) {
  return fmt::format("{}/{}/{}", alert.node, subject_key(alert.subject),
                     is_about_health(alert) ? "health" : alert.name);
}

// One rule can fire twice for a GPU: for an Xid, and for the Xid that follows from it.
std::string rule_key(const Alert& alert) { return fmt::format("{}/{}", alert.name, alert.xid.value_or(0)); }

// Healthy if no rule is firing.
Health firing_severity(const AlertState& state) {
  Health worst = Health::kHealthy;
  for (const auto& [rule, severity] : state.firing_rules) worst = std::max(worst, severity);
  return worst;
}

bool was_notified(const AlertState& state) { return state.notified_severity != Health::kHealthy; }

// A notification may say "recovered" only with evidence for every incident since this time.
Time evidence_needed_since(const AlertState& state) {
  return std::min(state.since, state.unnotified_since.value_or(state.since));
}

// Whether the alert is about another fault than the one that `state` describes.
bool is_new_fault(const AlertState& state, const Alert& alert) {
  const bool started_since_last_heard = alert.starts > state.last_received_at;
  if (state.is_over) return alert.firing || started_since_last_heard;
  // A rule that is still firing here has started again, so the earlier fault ended and no "resolved" came.
  const bool rule_restarted = state.firing_rules.contains(rule_key(alert)) && alert.starts != state.alert.starts;
  // A milder alert is no new fault. It leads to "still degraded".
  const bool is_milder = state.about_health && alert.severity < state.notified_severity;
  return started_since_last_heard && rule_restarted && !is_milder;
}

// The state for a new fault. `previous` is the one that it replaces, or an empty one.
AlertState begin_state(const Alert& alert, const AlertState& previous) {
  AlertState state{.alert = alert,
                   .about_health = is_about_health(alert),
                   .since = alert.starts,
                   .may_be_late = previous.is_over && alert.starts == previous.alert.starts};
  const bool previous_end_is_unnotified = previous.about_health && !previous.is_over;
  if (previous_end_is_unnotified) {
    state.unnotified_since = evidence_needed_since(previous);
    state.unproven = previous.unproven;
  }
  // Of a fault that is first heard of as "resolved", the firing notification came from elsewhere, or was lost.
  if (!alert.firing) state.notified_severity = alert.severity;
  return state;
}

void add_firing_rule(AlertState& state, const Alert& alert) {
  // The driver's recovery Xid only follows from another, which names the fault better.
  const bool is_follow_up = state.alert.xid && alert.xid == kRecoveryXid;
  if (alert.severity >= firing_severity(state) && !is_follow_up) {
    state.alert.name = alert.name;
    state.alert.summary = alert.summary;
    state.alert.severity = alert.severity;
    state.alert.starts = alert.starts;
    state.alert.xid = alert.xid;
  }
  const bool has_room = state.firing_rules.size() < kMaxRules;
  if (has_room || alert.severity > firing_severity(state)) state.firing_rules[rule_key(alert)] = alert.severity;
}

// Prometheus has no incident ids, so two incidents count as one if they are alike and ended alike.
bool contains_alike(const std::vector<Incident>& incidents, const Incident& wanted) {
  const auto identity = [](const Incident& incident) {
    return std::tie(incident.pci, incident.kind, incident.code, incident.closed_by, incident.drill);
  };
  return std::ranges::any_of(incidents, [&](const Incident& other) { return identity(other) == identity(wanted); });
}

void remember_unproven(AlertState& state, const Incident& incident) {
  if (state.unproven.size() < kMaxUnproven && !contains_alike(state.unproven, incident))
    state.unproven.push_back(incident);
}

// The subject answers again after "contact lost", and is degraded.
bool is_back_degraded(const AlertState& state, Health health) {
  return state.contact_lost && health == Health::kDegraded;
}

}  // namespace

// What Prometheus shows of a subject whose alert has resolved.
struct AlertTracker::Evidence {
  // How the trouble ended, for a subject that is healthy now.
  NotificationType ending(const AlertState& state) const {
    if (state.alert.name == kSilentAlert) return NotificationType::kContactBack;
    // "Healthy" alone proves no repair: the agent may have lost its ledger, or never have seen another rule's fault.
    if (needs_close_records && closed.empty() && !state.drill) return NotificationType::kClosed;
    return alerting::closing_type(closed, state.drill);
  }

  Health health = Health::kUnknown;  // unknown: there is no sample since the fault began, or a query failed
  bool by_readings = false;          // the node has no agent, and dcgm-exporter's readings move again
  // The health is an agent's verdict on a fault, so the agent should also have recorded what closed each incident.
  bool needs_close_records = false;
  std::vector<Incident> closed;      // those records; left empty unless every incident has one
  std::vector<Incident> unrecorded;  // the incidents that have ended without one
};

AlertTracker::AlertTracker(const std::map<std::string, std::string>& stored, Prometheus& prometheus, Duration repeat)
    : prometheus_(prometheus), repeat_(repeat), stored_(stored) {
  for (const auto& [key, body] : stored) {
    if (auto state = from_json_text<AlertState>(body)) states_.emplace(key, std::move(*state));
  }
}

void AlertTracker::receive(const Delivery& delivery, Time now) {
  // Alertmanager sends a whole group when one of its alerts changes. Only a webhook in which none has changed is the
  // sender's own reminder.
  const bool is_repeat = std::ranges::all_of(delivery.alerts, [&](const Alert& alert) {
    const auto found = states_.find(state_key(alert));
    return found != states_.end() && found->second.firing_rules.contains(rule_key(alert)) == alert.firing;
  });
  for (const Alert& alert : delivery.alerts) receive_alert(alert, is_repeat, now);
}

void AlertTracker::receive_alert(const Alert& alert, bool is_repeat, Time now) {
  const std::string key = state_key(alert);
  const bool is_known = states_.contains(key);
  if (!is_known && states_.size() >= kMaxStates) {
    if (dropped_ == 0) os::log("{} subjects have alerts, so those of further ones are dropped", kMaxStates);
    ++dropped_;
    return;
  }
  AlertState& state = states_[key];
  if (!is_known || is_new_fault(state, alert)) state = begin_state(alert, state);
  state.last_received_at = now;
  if (!alert.firing) {
    state.firing_rules.erase(rule_key(alert));
    return;
  }
  add_firing_rule(state, alert);
  const Duration min_gap = is_repeat ? std::min(kDuplicateWindow, repeat_) : repeat_;
  const bool is_time_to_remind = state.contact_lost || now - state.last_notified_at >= min_gap;
  if (was_notified(state) && is_time_to_remind) state.wants_reminder = true;
}

std::vector<alerting::Notification> AlertTracker::evaluate(Time now, alerting::Store::Edits& edits) {
  prometheus_.start_round();
  // A slow Prometheus may not get to all of them. New faults come first, then whichever has waited longest.
  std::vector<AlertState*> open;
  for (auto& [key, state] : states_) {
    if (!state.is_over) open.push_back(&state);
  }
  std::ranges::stable_sort(
      open, {}, [](const AlertState* state) { return std::pair(was_notified(*state), state->last_checked_at); });

  std::vector<Notification> notifications;
  for (AlertState* state : open) evaluate_state(*state, now, notifications);
  notifications = alerting::merged_by_node(std::move(notifications));
  for (Notification& notification : notifications) {
    if (notification.type != NotificationType::kFiring && notification.type != NotificationType::kReminder) continue;
    add_impact(prometheus_, notification);
    notification.details_missing = prometheus_.failed();
  }

  forget_old_states(now, edits);
  store_changed_states(now, edits);
  return notifications;
}

void AlertTracker::evaluate_state(AlertState& state, Time now, std::vector<Notification>& notifications) {
  verify_firing(state, now);
  if (state.is_over) return;
  // It fired and resolved between two evaluations. It is still news.
  if (!was_notified(state) && state.firing_rules.empty()) {
    refresh_incidents(state);
    state.notified_severity = state.alert.severity;
    notifications.push_back(notify(NotificationType::kFiring, state, now));
  }
  const bool worst_rule_resolved = firing_severity(state) < state.notified_severity;
  if (worst_rule_resolved && prometheus_.out_of_time()) return;
  auto notification = worst_rule_resolved ? evaluate_resolved(state, now) : evaluate_firing(state, now);
  if (notification) notifications.push_back(std::move(*notification));
}

// A "firing" can be out of date too. This drops the rules that the agent's newest sample contradicts, as if their
// "resolved" had come.
void AlertTracker::verify_firing(AlertState& state, Time now) {
  if (!state.about_health || state.firing_rules.empty()) return;
  const Duration unconfirmed_for = now - std::max(state.last_received_at, state.last_checked_at);
  const bool is_check_due = state.wants_reminder || unconfirmed_for >= std::min(repeat_, kVerifyFiringEvery);
  // The first notification of a new fault goes out unchecked.
  const bool must_verify = state.may_be_late || (was_notified(state) && is_check_due);
  if (!must_verify) return;

  state.last_checked_at = now;
  const Health health = look_at(prometheus_, state.alert, state.since).health;
  if (health != Health::kUnknown)
    std::erase_if(state.firing_rules, [&](const auto& rule) { return rule.second > health; });
  if (state.may_be_late && state.firing_rules.empty()) {
    // It was a delayed copy, and the end of its fault has been notified already.
    state.is_over = true;
    state.last_notified_at = now;  // so that store_changed_states() stores it
  }
  state.may_be_late = false;
}

// For a state with a firing rule that is at least as severe as its latest notification.
std::optional<alerting::Notification> AlertTracker::evaluate_firing(AlertState& state, Time now) {
  const bool was_drill = state.drill;
  const bool got_worse = firing_severity(state) > state.notified_severity;
  // A real fault during a drill changes no alert, so a drill's incidents are read in every round.
  if (got_worse || state.wants_reminder || state.drill) refresh_incidents(state);
  if (got_worse || state.drill != was_drill) {
    state.notified_severity = firing_severity(state);
    return notify(NotificationType::kFiring, state, now);
  }
  if (state.wants_reminder) return notify(NotificationType::kReminder, state, now);
  return std::nullopt;
}

// For a state whose worst rule has resolved. It runs in every round, until the subject is seen to be better or the
// rule fires again. The table in the header lists the outcomes.
std::optional<alerting::Notification> AlertTracker::evaluate_resolved(AlertState& state, Time now) {
  Evidence evidence = read_health(state, now);

  // Before any good news, find out how each incident ended. If Prometheus cannot say, nothing is known.
  const bool is_better = evidence.health != Health::kUnknown && evidence.health < state.notified_severity;
  const bool is_good_news = is_better || is_back_degraded(state, evidence.health);
  if (is_good_news && evidence.needs_close_records) {
    const Result<bool> must_wait = waits_for_unhealthy_gpu(state);
    if (must_wait.value_or(false)) {
      state.last_received_at = now;
      return std::nullopt;
    }
    const Result<> read = must_wait ? read_closes(state, now, evidence) : propagate(must_wait);
    if (!read) evidence.health = Health::kUnknown;
  }

  // A query that was not sent for lack of time is no loss of contact. The next round asks again.
  if (prometheus_.out_of_time()) return std::nullopt;
  if (evidence.health == Health::kUnknown) return on_no_evidence(state, now);
  if (evidence.health >= state.notified_severity) return on_fault_persists(state, evidence.health, now);
  return on_improvement(state, std::move(evidence), now);
}

AlertTracker::Evidence AlertTracker::read_health(AlertState& state, Time now) {
  if (!state.alert.subject.pci) identify(prometheus_, state.alert);
  state.last_checked_at = now;
  const Finding finding = look_at(prometheus_, state.alert, std::max(state.since, state.alert.starts));
  return {.health = finding.health,
          .by_readings = finding.by_readings,
          .needs_close_records = !finding.by_readings && state.alert.name != kSilentAlert};
}

// The node's alert may be a demand for a reboot. Its end is no good news while the GPU behind it is still broken.
Result<bool> AlertTracker::waits_for_unhealthy_gpu(const AlertState& state) {
  const bool is_serious_node_alert = state.alert.subject.is_node() && state.notified_severity == Health::kUnhealthy;
  if (!is_serious_node_alert) return false;
  return has_unhealthy_gpu(prometheus_, state.alert.node);
}

// Fills `evidence.closed` and `evidence.unrecorded`, and adds to `state.unproven`.
Result<> AlertTracker::read_closes(AlertState& state, Time now, Evidence& evidence) {
  const Time since = evidence_needed_since(state);
  auto closed = closed_incidents(prometheus_, state.alert, since, now);
  if (!closed) return propagate(closed);
  const auto vanished = vanished_incidents(prometheus_, state.alert, since, now, evidence.health);
  for (const Incident& incident : vanished.value_or(std::vector<Incident>())) remember_unproven(state, incident);
  for (const Incident& incident : *closed) {
    if (alerting::may_be_unrepaired(incident)) remember_unproven(state, incident);
  }
  if (!vanished) return propagate(vanished);

  for (const Incident& incident : state.unproven) {
    if (!contains_alike(*closed, incident)) evidence.unrecorded.push_back(incident);
  }
  // The close of one incident does not vouch for another.
  if (evidence.unrecorded.empty()) evidence.closed = std::move(*closed);
  return {};
}

// Says "contact lost" once, and again in place of each reminder.
std::optional<alerting::Notification> AlertTracker::on_no_evidence(AlertState& state, Time now) {
  if (state.contact_lost && !is_own_reminder_due(state, now)) return std::nullopt;
  return notify(NotificationType::kContactLost, state, now);
}

// The "resolved" was false: `health` is as bad as the latest notification said, or worse.
std::optional<alerting::Notification> AlertTracker::on_fault_persists(AlertState& state, Health health, Time now) {
  state.last_received_at = now;
  const bool got_worse = health > state.notified_severity;
  const bool must_remind = state.contact_lost || state.wants_reminder || is_own_reminder_due(state, now);
  if (!got_worse && !must_remind) return std::nullopt;

  refresh_incidents(state);
  state.notified_severity = health;
  if (got_worse) return notify(NotificationType::kFiring, state, now);
  if (!is_back_degraded(state, health)) return notify(NotificationType::kReminder, state, now);
  Notification notification = notify(NotificationType::kStillDegraded, state, now);
  notification.unproven = state.unproven;
  return notification;
}

// The subject is healthy, or it is degraded where the latest notification said unhealthy.
alerting::Notification AlertTracker::on_improvement(AlertState& state, Evidence evidence, Time now) {
  // What ended was a drill if all the records say so. With nothing to go by, it is what it was taken for.
  if (!evidence.closed.empty()) {
    state.drill = std::ranges::all_of(evidence.closed, &Incident::drill);
  } else if (!evidence.unrecorded.empty()) {
    state.drill = false;
  }
  if (!state.drill) std::erase_if(evidence.closed, [](const Incident& incident) { return incident.drill; });

  Notification notification;
  if (evidence.health == Health::kHealthy) {
    state.is_over = true;
    state.incidents = std::move(evidence.unrecorded);
    notification = notify(evidence.ending(state), state, now);
  } else {
    state.incidents = open_incidents(prometheus_, state.alert);
    state.notified_severity = evidence.health;
    notification = notify(NotificationType::kStillDegraded, state, now);
    notification.unproven = state.unproven;
    state.drill = false;  // this notification has told of the drill's end
  }
  notification.incidents.insert(notification.incidents.begin(), evidence.closed.begin(), evidence.closed.end());
  notification.readings_move = evidence.by_readings;
  return notification;
}

// After a "resolved" the sender no longer repeats the alert. The gateway does so only where an agent said unhealthy.
bool AlertTracker::is_own_reminder_due(const AlertState& state, Time now) const {
  return state.about_health && state.notified_severity == Health::kUnhealthy && now - state.last_notified_at >= repeat_;
}

// Reads the subject's open incidents for the next notification. While the node is silent, those last known stay.
void AlertTracker::refresh_incidents(AlertState& state) {
  identify(prometheus_, state.alert);
  auto incidents = open_incidents(prometheus_, state.alert);  // the worst first
  if (incidents.empty()) return;
  const Health worst = incidents[0].severity;
  const bool worst_are_drills = std::ranges::none_of(
      incidents, [&](const Incident& incident) { return !incident.drill && incident.severity >= worst; });
  // A state becomes a drill only if the drill makes things worse. Otherwise a real fault that ends during a drill
  // would be notified as the drill's end.
  const bool got_worse = worst > state.notified_severity;
  state.drill = worst_are_drills && (state.drill || got_worse);
  state.incidents = std::move(incidents);
  state.replay = is_replay(prometheus_, state.alert.node);
  state.since = std::min(state.since, opened_at(prometheus_, state.alert).value_or(state.since));
}

// Makes a notification from the state, and notes in the state that it has been sent.
alerting::Notification AlertTracker::notify(NotificationType type, AlertState& state, Time now) {
  os::log_debug("{} on {} ({}): {} is due; {} of its rules fire, and {} incidents ended without evidence",
                state.alert.name, state.alert.node, subject_key(state.alert.subject), name(type),
                state.firing_rules.size(), state.unproven.size());
  state.last_notified_at = now;
  state.wants_reminder = false;
  state.contact_lost = type == NotificationType::kContactLost;
  return {.type = type,
          .node = state.alert.node,
          .subjects = {state.alert.subject},
          .severity = state.notified_severity,
          .drill = state.drill,
          .replay = state.replay,
          .since = state.since,
          .at = now,
          .incidents = state.incidents,
          .alert = state.alert.name,
          .alert_summary = state.alert.summary,
          .details_missing = prometheus_.failed()};
}

void AlertTracker::forget_old_states(Time now, alerting::Store::Edits& edits) {
  for (auto entry = states_.begin(); entry != states_.end();) {
    const auto& [key, state] = *entry;
    const bool has_expired = now - state.last_received_at > (state.is_over ? kKeepWhenOver : kForgetAfter);
    const bool must_make_room = state.is_over && states_.size() > kMaxStates / 2;
    if (!has_expired && !must_make_room) {
      ++entry;
      continue;
    }
    edits[std::string(kPrefix) + key] = std::nullopt;
    stored_.erase(key);
    entry = states_.erase(entry);
  }
}

void AlertTracker::store_changed_states(Time now, alerting::Store::Edits& edits) {
  for (const auto& [key, state] : states_) {
    // A state that is over is stored in the round that ends it. After that, a repeated "resolved" only moves
    // `last_received_at`, which is not worth encoding every such state in every round.
    const bool ended_earlier = state.is_over && state.last_notified_at != now;
    if (ended_earlier) continue;
    std::string json = to_json_text(state);
    if (stored_[key] == json) continue;
    edits[std::string(kPrefix) + key] = json;
    stored_[key] = std::move(json);
  }
}

size_t AlertTracker::open_count() const {
  return static_cast<size_t>(std::ranges::count_if(states_, [](const auto& entry) { return !entry.second.is_over; }));
}

}  // namespace gpuwitness::gateway
