#include "alerting/alert_state.h"

#include <algorithm>
#include <tuple>

namespace gpuwitness::alerting {
namespace {

constexpr size_t kMaxUnproven = 64;

// An agent of an earlier release publishes no ids, so two incidents count as one if they are alike and ended alike.
bool contains_alike(const std::vector<Incident>& incidents, const Incident& wanted) {
  const auto identity = [](const Incident& incident) {
    return std::tie(incident.pci, incident.kind, incident.code, incident.closed_by, incident.drill);
  };
  return std::ranges::any_of(incidents, [&](const Incident& other) { return identity(other) == identity(wanted); });
}

Step notify(AlertState state, NotificationType type, Phase next_phase, std::vector<Incident> incidents, Time now) {
  state.phase = next_phase;
  state.notified_at = now;
  Notification notification{.type = type,
                            .severity = state.severity,
                            .drill = state.drill,
                            .since = state.since,
                            .incidents = std::move(incidents)};
  if (type == NotificationType::kStillDegraded) notification.unproven = state.unproven;
  return {std::move(state), std::move(notification)};
}

// A notification about a fault that goes on.
Step notify_open(AlertState state, NotificationType type, const Evidence& evidence, Time now) {
  state.action = evidence.action;
  state.unknown_since.reset();
  return notify(std::move(state), type, Phase::kFiring, evidence.open, now);
}

// Notes since when nothing has been known, and gives the state back.
AlertState without_news(AlertState state, Time now) {
  state.unknown_since = std::min(state.unknown_since.value_or(now), now);
  return state;
}

bool is_out_of_patience(const AlertState& state, const Evidence& evidence, Time now) {
  return evidence.patience && state.unknown_since && now - *state.unknown_since >= *evidence.patience;
}

Step from_pending(AlertState state, const Evidence& evidence, Time now) {
  if (evidence.is_behind) return {std::move(state)};
  state.severity = std::max(state.severity, evidence.alerted);
  state.drill = evidence.is_drill.value_or(state.drill);
  return notify_open(std::move(state), NotificationType::kFiring, evidence, now);
}

Step from_unconfirmed(AlertState state, const Evidence& evidence, Time now) {
  if (evidence.finding == Finding::kFound && evidence.observed == Health::kHealthy) {
    state.phase = Phase::kOver;
    return {std::move(state)};
  }
  if (evidence.observed != Health::kHealthy) {
    state.severity = std::min(state.severity, evidence.observed);
    return from_pending(std::move(state), evidence, now);
  }
  // Nothing shows that it is only a copy. In the end it is believed.
  state = without_news(std::move(state), now);
  if (!is_out_of_patience(state, evidence, now)) return {std::move(state)};
  return from_pending(std::move(state), evidence, now);
}

// Says "contact lost" once, and again in place of each reminder.
Step on_no_evidence(AlertState state, const Evidence& evidence, Time now) {
  state = without_news(std::move(state), now);
  const bool wants_reminder = evidence.is_reminder_due && !acknowledgement_of(evidence.open, now);
  const bool is_due = state.phase == Phase::kContactLost ? wants_reminder : is_out_of_patience(state, evidence, now);
  if (!is_due) return {std::move(state)};
  return notify(std::move(state), NotificationType::kContactLost, Phase::kContactLost, evidence.open, now);
}

// What ended was a drill if all the records say so. With nothing to go by, it is what it was taken for.
bool was_a_drill(const AlertState& state, const std::vector<Incident>& records,
                 const std::vector<Incident>& unrecorded) {
  if (!unrecorded.empty()) return false;
  return records.empty() ? state.drill : std::ranges::all_of(records, &Incident::drill);
}

// The subject is healthy or degraded, and `closings` say how its worse incidents ended.
Step on_closings(AlertState state, const Evidence& evidence, Health health, const Closings& closings, Time now) {
  remember_unproven(state, closings);
  std::vector<Incident> unrecorded = state.unproven;
  std::erase_if(unrecorded, [&](const Incident& incident) { return contains_alike(closings.recorded, incident); });
  // The close of one incident does not vouch for another.
  std::vector<Incident> records = unrecorded.empty() ? closings.recorded : std::vector<Incident>();

  state.drill = was_a_drill(state, records, unrecorded);
  if (!state.drill) std::erase_if(records, [](const Incident& incident) { return incident.drill; });

  if (health == Health::kDegraded) {
    state.severity = health;
    Step step = notify_open(std::move(state), NotificationType::kStillDegraded, evidence, now);
    std::vector<Incident>& shown = step.notification->incidents;
    shown.insert(shown.begin(), records.begin(), records.end());
    step.state.drill = evidence.is_drill.value_or(false);  // this notification has told of the other drill's end
    return step;
  }
  // "Healthy" alone proves no repair: the agent may have lost its ledger, or never have seen another rule's fault.
  const bool has_every_record = !records.empty() && !closings.has_gap;
  const NotificationType type =
      has_every_record || state.drill ? closing_type(records, state.drill) : NotificationType::kClosed;
  return notify(std::move(state), type, Phase::kOver, records.empty() ? unrecorded : records, now);
}

// The subject seems better than the latest notification said, or it is degraded after contact was lost.
Step on_good_news(AlertState state, const Evidence& evidence, Health health, Time now) {
  if (evidence.finding != Finding::kFound) return on_no_evidence(std::move(state), evidence, now);
  if (evidence.ends_as && health == Health::kHealthy) {
    // A close without evidence names what may still be broken.
    const bool is_unproven = evidence.ends_as == NotificationType::kClosed;
    return notify(std::move(state), *evidence.ends_as, Phase::kOver,
                  is_unproven ? evidence.open : std::vector<Incident>(), now);
  }
  if (evidence.has_unhealthy_gpu_behind_it && state.severity == Health::kUnhealthy && !state.drill) {
    state.unknown_since.reset();
    return {std::move(state)};
  }
  if (!evidence.closings) return {.state = std::move(state), .needs_closings = true};
  return on_closings(std::move(state), evidence, health, *evidence.closings, now);
}

Step from_open(AlertState state, const Evidence& evidence, Time now) {
  // While its rule fires, the rule decides: its sender may have silenced a worse one.
  const bool rule_fires = evidence.alerted >= state.severity;
  const Health health = rule_fires ? evidence.alerted : std::max(evidence.alerted, evidence.observed);
  const bool is_back_degraded = state.phase == Phase::kContactLost && !rule_fires && health == Health::kDegraded;
  if (health < state.severity || is_back_degraded) return on_good_news(std::move(state), evidence, health, now);

  state.unknown_since.reset();
  const bool got_worse = health > state.severity;
  if (got_worse && evidence.is_behind) return {std::move(state)};
  // An alert becomes a drill only if the drill makes things worse. Otherwise a real fault that ends during a drill
  // would be told as the drill's end.
  const bool is_drill = evidence.is_drill.value_or(state.drill) && (state.drill || got_worse);
  if (got_worse || is_drill != state.drill || evidence.action > state.action) {
    state.severity = health;
    state.drill = is_drill;
    return notify_open(std::move(state), NotificationType::kFiring, evidence, now);
  }
  const auto ack = acknowledgement_of(evidence.open, now);
  if (ack && ack->at > state.acknowledged_at) {
    state.acknowledged_at = ack->at;
    return notify_open(std::move(state), NotificationType::kAcknowledged, evidence, now);
  }
  if (state.phase == Phase::kContactLost || (evidence.is_reminder_due && !ack))
    return notify_open(std::move(state), NotificationType::kReminder, evidence, now);
  return {std::move(state)};
}

Step on_retirement(AlertState state, const Evidence& evidence, Time now) {
  if (state.was_notified())
    return notify(std::move(state), NotificationType::kRetired, Phase::kOver, evidence.open, now);
  state.phase = Phase::kOver;
  return {std::move(state)};
}

}  // namespace

void remember_unproven(AlertState& state, const Closings& closings) {
  std::vector<Incident> doubtful = closings.unrecorded;
  std::ranges::copy_if(closings.recorded, std::back_inserter(doubtful), may_be_unrepaired);
  for (Incident& incident : doubtful) {
    if (state.unproven.size() < kMaxUnproven && !contains_alike(state.unproven, incident))
      state.unproven.push_back(std::move(incident));
  }
}

Step next(AlertState state, const Evidence& evidence, Time now) {
  if (state.phase == Phase::kOver) return {std::move(state)};
  if (evidence.is_retired) return on_retirement(std::move(state), evidence, now);
  if (state.phase == Phase::kPending) return from_pending(std::move(state), evidence, now);
  if (state.phase == Phase::kUnconfirmed) return from_unconfirmed(std::move(state), evidence, now);
  return from_open(std::move(state), evidence, now);
}

std::optional<OperatorNote> acknowledgement_of(const std::vector<Incident>& incidents, Time now) {
  const Health worst = urgency_of(incidents).severity;
  std::optional<OperatorNote> all;
  for (const Incident& incident : incidents) {
    if (incident.severity != worst) continue;
    if (!incident.ack || !incident.ack->is_in_force(now)) return std::nullopt;
    if (!all) all = incident.ack;
    all->at = std::max(all->at, incident.ack->at);
    all->until = std::min(all->until, incident.ack->until);
  }
  return all;
}

Urgency urgency_of(const std::vector<Incident>& incidents) {
  Urgency urgency{.is_drill = !incidents.empty()};
  for (const Incident& incident : incidents) urgency.severity = std::max(urgency.severity, incident.severity);
  for (const Incident& incident : incidents) {
    if (incident.severity != urgency.severity) continue;
    urgency.action = std::max(urgency.action, incident.action);
    urgency.is_drill = urgency.is_drill && incident.drill;
  }
  return urgency;
}

}  // namespace gpuwitness::alerting
