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

using alerting::Notification;
using alerting::NotificationType;

// A reminder looks like a retry, or like the same alert from a second Alertmanager. Only time tells them apart.
constexpr Duration kDuplicateWindow = 10s;
// As long as the alert rules hold on to a node that was taken away.
constexpr Duration kForgetAfter = 24h * 7;
constexpr Duration kKeepWhenOver = 24h;
// A sender says nothing of an alert that ends under a silence, or while it restarts.
constexpr Duration kCheckUnheardEvery = 1min;

constexpr size_t kMaxCases = 50000;
constexpr size_t kMaxRules = 64;  // of one case
constexpr size_t kMaxUnproven = 64;

// The rules that read one health series share a case, so that unhealthy can become "still degraded". Any other
// rule has its own, as the agent's health may know nothing of what it is about.
std::string key_of(const Alert& alert) {
  const alerting::Subject& gpu = alert.subject;
  const std::string subject = gpu.pci             ? gpu.pci->text()
                              : !gpu.uuid.empty() ? gpu.uuid
                              : gpu.index         ? std::to_string(*gpu.index)
                                                  : "node";
  // An Xid and its follower are two alerts of one rule.
  return fmt::format("{}/{}/{}", alert.node, subject, is_about_health(alert) ? "health" : alert.name);
}

std::string rule_of(const Alert& alert) { return fmt::format("{}/{}", alert.name, alert.xid.value_or(0)); }

Health level_of(const AlertState& one) {
  Health level = Health::kHealthy;
  for (const auto& [rule, severity] : one.firing) level = std::max(level, severity);
  return level;
}

// From when on every incident needs evidence, before a notification may say "Recovered".
Time answers_from(const AlertState& one) { return std::min(one.since, one.unnotified_since.value_or(one.since)); }

bool has_same_end(const std::vector<Incident>& incidents, const Incident& one) {
  const auto end_of = [](const Incident& any) {
    return std::tie(any.pci, any.kind, any.code, any.closed_by, any.drill);
  };
  return std::ranges::any_of(incidents, [&](const Incident& other) { return end_of(other) == end_of(one); });
}

// Keeps the ends that have no evidence. Gives all those kept of which `closed` has no record.
std::vector<Incident> keep_unproven(AlertState& one, const std::vector<Incident>& closed,
                                    std::vector<Incident> vanished) {
  std::ranges::copy_if(closed, std::back_inserter(vanished), alerting::may_be_unrepaired);
  for (const Incident& incident : vanished) {
    if (one.unproven.size() < kMaxUnproven && !has_same_end(one.unproven, incident)) one.unproven.push_back(incident);
  }
  std::vector<Incident> unrecorded = one.unproven;
  std::erase_if(unrecorded, [&](const Incident& incident) { return has_same_end(closed, incident); });
  return unrecorded;
}

}  // namespace

AlertTracker::AlertTracker(const std::map<std::string, std::string>& stored, Prometheus& prometheus, Duration repeat)
    : prometheus_(prometheus), repeat_(repeat), stored_(stored) {
  for (const auto& [key, body] : stored) {
    if (auto one = from_json_text<AlertState>(body)) cases_.emplace(key, std::move(*one));
  }
}

void AlertTracker::hear(const Delivery& delivery, Time now) {
  // Alertmanager sends a whole group when one of its alerts changes. For the others that is no reminder.
  const bool is_repeat = std::ranges::all_of(delivery.alerts, [&](const Alert& alert) {
    const auto found = cases_.find(key_of(alert));
    return found != cases_.end() && found->second.firing.contains(rule_of(alert)) == alert.firing;
  });
  for (const Alert& alert : delivery.alerts) hear_one(alert, is_repeat, now);
}

void AlertTracker::hear_one(const Alert& alert, bool is_repeat, Time now) {
  if (cases_.size() >= kMaxCases && !cases_.contains(key_of(alert))) {
    if (dropped_++ == 0) os::log("{} subjects have alerts, so those of further ones are dropped", kMaxCases);
    return;
  }
  const auto [entry, is_new] = cases_.try_emplace(key_of(alert));
  AlertState& one = entry->second;
  const std::string rule = rule_of(alert);
  // A start after the last word of this very rule is a new fault, whose predecessor ended unannounced.
  // A milder one is not: it makes the case "still degraded".
  const bool milder = one.about_health && alert.severity < one.notified_severity;
  const bool began_anew = alert.starts > one.last_received_at &&
                          (one.over || (one.firing.contains(rule) && alert.starts != one.alert.starts && !milder));
  if (is_new || (one.over && alert.firing) || began_anew) {
    const bool may_be_late = one.over && alert.starts == one.alert.starts;
    const bool untold = one.about_health && !one.over;
    one = {.alert = alert,
           .about_health = is_about_health(alert),
           .since = alert.starts,
           .unnotified_since = untold ? std::optional(answers_from(one)) : std::nullopt,
           .may_be_late = may_be_late,
           .unproven = untold ? one.unproven : std::vector<Incident>()};
    if (!alert.firing) one.notified_severity = alert.severity;  // its notification came from elsewhere, or was lost
  }
  one.last_received_at = now;
  if (!alert.firing) {
    one.firing.erase(rule);
    return;
  }
  if (alert.severity >= level_of(one) && (!one.alert.xid || alert.xid != kRecoveryXid)) {
    one.alert.name = alert.name;
    one.alert.summary = alert.summary;
    one.alert.severity = alert.severity;
    one.alert.starts = alert.starts;
    one.alert.xid = alert.xid;
  }
  if (one.firing.size() < kMaxRules || alert.severity > level_of(one)) one.firing[rule] = alert.severity;
  const Duration quiet = now - one.last_notified_at;
  if (one.notified_severity != Health::kHealthy &&
      (one.contact_lost || quiet >= (is_repeat ? std::min(kDuplicateWindow, repeat_) : repeat_))) {
    one.wants_reminder = true;
  }
}

// What was last known stays while the node is silent.
void AlertTracker::learn_incidents(AlertState& one) {
  identify(prometheus_, one.alert);
  auto incidents = open_incidents(prometheus_, one.alert);
  if (incidents.empty()) return;
  const auto is_real = [&](const Incident& incident) {
    return !incident.drill && incident.severity >= incidents[0].severity;
  };
  const bool drill = std::ranges::none_of(incidents, is_real);
  // Only a drill that makes things worse marks the case, so a real fault that ends during one gets its own closing
  // notification.
  one.drill = drill && (one.drill || one.notified_severity < incidents[0].severity);
  one.incidents = std::move(incidents);
  one.replay = is_replay(prometheus_, one.alert.node);
  one.since = std::min(one.since, opened_at(prometheus_, one.alert).value_or(one.since));
}

Notification AlertTracker::make_notification(NotificationType type, AlertState& one, Time now) {
  one.last_notified_at = now;
  one.wants_reminder = false;
  one.contact_lost = type == NotificationType::kContactLost;
  return {.type = type,
          .node = one.alert.node,
          .subjects = {one.alert.subject},
          .severity = one.notified_severity,
          .drill = one.drill,
          .replay = one.replay,
          .since = one.since,
          .at = now,
          .incidents = one.incidents,
          .alert = one.alert.name,
          .alert_summary = one.alert.summary,
          .details_missing = prometheus_.failed()};
}

// Drops the rules that a newer sample contradicts, as if their "resolved" had come.
void AlertTracker::doubt_firing(AlertState& one, Time now) {
  const bool unheard = now - std::max(one.last_received_at, one.looked_at) >= std::min(repeat_, kCheckUnheardEvery);
  const bool notified_severity = one.notified_severity != Health::kHealthy;
  if (!one.about_health || one.firing.empty() ||
      !(one.may_be_late || (notified_severity && (unheard || one.wants_reminder))))
    return;
  one.looked_at = now;
  const Health health = look_at(prometheus_, one.alert, one.since).health;
  if (health != Health::kUnknown) std::erase_if(one.firing, [&](const auto& rule) { return rule.second > health; });
  one.over = std::exchange(one.may_be_late, false) && one.firing.empty();
  if (one.over) one.last_notified_at = now;
}

std::optional<NotificationType> AlertTracker::while_firing(AlertState& one, Time now) {
  const bool was_drill = one.drill;
  const bool worse = level_of(one) > one.notified_severity;
  // A real fault during a drill changes no alert, so a drill is looked at all the time.
  if (worse || one.wants_reminder || one.drill) learn_incidents(one);
  if (!worse && was_drill == one.drill)
    return one.wants_reminder ? std::optional(NotificationType::kReminder) : std::nullopt;
  one.notified_severity = level_of(one);
  one.last_notified_at = now;
  return NotificationType::kFiring;
}

std::optional<Notification> AlertTracker::after_resolved(AlertState& one, Time now) {
  if (!one.alert.subject.pci) identify(prometheus_, one.alert);
  one.looked_at = now;
  Finding found = look_at(prometheus_, one.alert, std::max(one.since, one.alert.starts));
  std::vector<Incident> closed;
  std::vector<Incident> vanished;
  const bool by_agent = !found.by_readings && one.alert.name != kSilentAlert;
  const bool back_degraded = found.health == Health::kDegraded && one.contact_lost;
  if (found.health != Health::kUnknown && (found.health < one.notified_severity || back_degraded) && by_agent) {
    // That a demand for a reboot has ended is no good news while the GPU behind it is still broken.
    if (one.alert.subject.is_node() && one.notified_severity == Health::kUnhealthy &&
        has_unhealthy_gpu(prometheus_, one.alert.node).value_or(false)) {
      one.last_received_at = now;
      return std::nullopt;
    }
    closed = closed_incidents(prometheus_, one.alert, answers_from(one), now).value_or(std::vector<Incident>());
    // The close of one incident does not vouch for another.
    vanished = keep_unproven(one, closed,
                             vanished_incidents(prometheus_, one.alert, answers_from(one), now, found.health)
                                 .value_or(std::vector<Incident>()));
    if (!vanished.empty()) closed.clear();
    if (prometheus_.failed()) found.health = Health::kUnknown;
  }
  if (prometheus_.out_of_time()) return std::nullopt;
  const bool reminder_due =
      now - one.last_notified_at >= repeat_ && one.about_health && one.notified_severity == Health::kUnhealthy;
  if (found.health == Health::kUnknown) {
    return !one.contact_lost || reminder_due
               ? std::optional(make_notification(NotificationType::kContactLost, one, now))
               : std::nullopt;
  }
  if (found.health >= one.notified_severity) {  // the "resolved" was false, and nobody else is reminding
    one.last_received_at = now;
    if (!one.contact_lost && !reminder_due && !one.wants_reminder && found.health == one.notified_severity)
      return std::nullopt;
    learn_incidents(one);
    const bool worse = std::exchange(one.notified_severity, found.health) < found.health;
    Notification notification = make_notification(worse           ? NotificationType::kFiring
                                                  : back_degraded ? NotificationType::kStillDegraded
                                                                  : NotificationType::kReminder,
                                                  one, now);
    if (notification.type == NotificationType::kStillDegraded) notification.unproven = one.unproven;
    return notification;
  }

  const bool all_drills = !closed.empty() && std::ranges::all_of(closed, &Incident::drill);
  one.drill = all_drills || (closed.empty() && vanished.empty() && one.drill);
  if (!one.drill) std::erase_if(closed, [](const Incident& incident) { return incident.drill; });
  one.over = found.health == Health::kHealthy;
  one.incidents = one.over ? std::move(vanished) : open_incidents(prometheus_, one.alert);
  if (!one.over) one.notified_severity = found.health;
  // The agent's health says nothing of another rule's fault, and a 0 from an agent that lost its ledger nothing at all.
  const bool unaccounted = by_agent && closed.empty() && !one.drill;
  const NotificationType type = !one.over                        ? NotificationType::kStillDegraded
                                : one.alert.name == kSilentAlert ? NotificationType::kContactBack
                                : unaccounted                    ? NotificationType::kClosed
                                                                 : alerting::closing_type(closed, one.drill);
  Notification notification = make_notification(type, one, now);
  notification.incidents.insert(notification.incidents.begin(), closed.begin(), closed.end());
  notification.readings_move = found.by_readings;
  if (!one.over) notification.unproven = one.unproven;
  one.drill = one.drill && one.over;
  return notification;
}

std::vector<Notification> AlertTracker::look(Time now, alerting::Store::Edits& edits) {
  prometheus_.start_round();
  std::vector<Notification> notifications;
  // A slow Prometheus may not get to all of them. New faults come first, then whoever has waited longest.
  std::vector<AlertState*> open;
  for (auto& [key, one] : cases_) {
    if (!one.over) open.push_back(&one);
  }
  std::ranges::stable_sort(open, {}, [](const AlertState* one) {
    return std::pair(one->notified_severity != Health::kHealthy, one->looked_at);
  });
  for (AlertState* entry : open) {
    AlertState& one = *entry;
    doubt_firing(one, now);
    if (one.over) continue;
    if (one.notified_severity == Health::kHealthy && one.firing.empty()) {  // it came and went between two looks
      learn_incidents(one);
      one.notified_severity = one.alert.severity;
      notifications.push_back(make_notification(NotificationType::kFiring, one, now));
    }
    if (level_of(one) >= one.notified_severity) {
      if (const auto type = while_firing(one, now)) notifications.push_back(make_notification(*type, one, now));
    } else if (auto notification = prometheus_.out_of_time() ? std::nullopt : after_resolved(one, now)) {
      notifications.push_back(std::move(*notification));
    }
  }
  notifications = alerting::merged_by_node(std::move(notifications));
  for (Notification& notification : notifications) {
    if (notification.type != NotificationType::kFiring && notification.type != NotificationType::kReminder) continue;
    add_impact(prometheus_, notification);
    notification.details_missing = prometheus_.failed();
  }

  for (auto entry = cases_.begin(); entry != cases_.end();) {
    const auto& [key, one] = *entry;
    const bool crowded_out = one.over && cases_.size() > kMaxCases / 2;
    if (crowded_out || now - one.last_received_at > (one.over ? kKeepWhenOver : kForgetAfter)) {
      edits[std::string(kPrefix) + key] = std::nullopt;
      stored_.erase(key);
      entry = cases_.erase(entry);
      continue;
    }
    // An ended case changes only by a word from outside, which moves nothing that a restart needs.
    if (!one.over || one.last_notified_at == now) {
      const std::string body = to_json_text(one);
      if (std::exchange(stored_[key], body) != body) edits[std::string(kPrefix) + key] = body;
    }
    ++entry;
  }
  return notifications;
}

size_t AlertTracker::open_cases() const {
  return static_cast<size_t>(std::ranges::count_if(cases_, [](const auto& entry) { return !entry.second.over; }));
}

}  // namespace gpuwitness::gateway
