#include "apps/gateway/alerts/alert_tracker.h"

#include <algorithm>
#include <utility>

#include "apps/gateway/alerts/impact.h"
#include "apps/gateway/alerts/node_incidents.h"
#include "base/json.h"
#include "base/text.h"
#include "platform/os/log.h"

namespace gpuwitness::gateway {
namespace {

using alerting::Phase;

constexpr Duration kPollEvery = 3s;
// No "resolved" comes for an alert that ends under a silence, or while its sender restarts. So the gateway checks.
constexpr Duration kVerifyFiringEvery = 1min;
constexpr Duration kMaxLookBack = 24h * 7;

// A fault that an agent has shown as unhealthy is kept until it ends. Others are forgotten when nothing has been heard
// of them for this long.
constexpr Duration kForgetAfter = 24h * 7;
constexpr Duration kKeepWhenOver = 24h;  // as the same "resolved" can come again
constexpr size_t kMaxEntriesWithEnded = 25000;
constexpr Duration kKeepRetirement = 24h * 35;  // longer than the losses look back

// New faults have places of their own, so that no slow lookup holds them up.
constexpr size_t kMaxRoutineJobs = 8;
constexpr size_t kMaxJobs = 16;
constexpr size_t kSplitFactor = 16;

std::string store_name_of(const RetiredNode& node) {
  std::string name = fmt::format("{}{}", AlertTracker::kRetiredPrefix, node.node);
  for (const auto& [label, value] : node.cluster) name += fmt::format("/{}={}", label, value);
  return name;
}

bool has_bad_news(const TrackedAlert& tracked) {
  return !tracked.state.was_notified() || tracked.firing_severity() > tracked.state.severity;
}

// Adds to a step's notification whom it is about.
void describe(alerting::Notification& notification, const TrackedAlert& tracked, const Examination& found,
              const SortedFacts& facts) {
  const Alert& alert = tracked.alert;
  const bool is_about_health = basis_of(alert) != Basis::kNotHealth;
  notification.node = alert.node;
  const bool is_in_one_place = alert.cluster.empty() && tracked.witnesses.size() == 1;
  notification.cluster = name_of(is_in_one_place ? tracked.witnesses[0].cluster : alert.cluster);
  notification.subjects = {alert.subject};
  notification.topic = is_about_health ? alerting::Topic::kHealth : alerting::Topic::kOther;
  notification.replay = tracked.replay;
  notification.alert = alert.name;
  notification.alert_summary = alert.summary;
  notification.readings_move = found.evidence.ends_as == alerting::NotificationType::kRecovered;
  notification.details_missing = is_about_health && facts.current_coverage != Coverage::kComplete;
  notification.name_is_shared = tracked.name_is_shared;
  notification.has_no_agent = found.has_no_agent;
  notification.retirement = found.retirement;
  notification.channels = tracked.channels;
  notification.other_faults = alerting::faults_of_other_gpus(found.node_incidents, alert.subject);
  add_gpus_set_aside(found, notification);
  if (notification.type == alerting::NotificationType::kFiring ||
      notification.type == alerting::NotificationType::kReminder ||
      notification.type == alerting::NotificationType::kAcknowledged)
    add_impact(found, facts, notification);
}

}  // namespace

// The alerts of one node that are due, and that can share a lookup.
struct AlertTracker::NodeAlerts {
  std::string node;
  bool needs_closings = false;
  std::vector<std::string> keys;
  size_t bytes = 0;  // that it adds to a query
  size_t max_nodes = kMaxNodesInQuery;
  bool is_urgent = false;
  Time checked_at = Time::max();
};

AlertTracker::AlertTracker(Settings settings, const Stored& alerts, const Stored& retired)
    : settings_(std::move(settings)) {
  for (const auto& [key, body] : alerts) {
    if (auto tracked = from_json_text<TrackedAlert>(body)) entries_[key].tracked = std::move(*tracked);
    checksums_[key] = stable_hash(body);
  }
  for (const auto& [key, body] : retired) {
    if (const auto node = from_json_text<RetiredNode>(body)) retired_.emplace(node->node, *node);
  }
}

void AlertTracker::receive(const Delivery& delivery, Time now) {
  // Alertmanager sends a whole group when one of its alerts changes, and a resolved alert can come again for a quarter
  // of an hour. Only a webhook of nothing but alerts that fire already is the sender's own reminder.
  const bool is_repeat = !delivery.announces_change && std::ranges::all_of(delivery.alerts, [&](const Alert& alert) {
    const auto found = entries_.find(key_of(alert, delivery));
    return alert.firing && found != entries_.end() && found->second.tracked.has_rule_firing(alert);
  });
  // When an alert's labels change, the old one resolves as the new one fires.
  for (const bool firing : {false, true}) {
    for (const Alert& alert : delivery.alerts) {
      if (alert.firing == firing) receive_alert(alert, delivery, is_repeat, now);
    }
  }
}

void AlertTracker::receive_alert(const Alert& alert, const Delivery& delivery, bool is_repeat, Time now) {
  const std::string key = key_of(alert, delivery);
  const bool is_known = entries_.contains(key);
  Entry& entry = entries_[key];
  TrackedAlert& tracked = entry.tracked;
  const auto standing = [&] { return std::tuple(tracked.firing_rules, tracked.latest_start, tracked.wants_reminder); };
  const auto before = standing();
  const bool begins = !is_known || is_new_fault(tracked, alert);
  if (begins) tracked = begin_tracking(alert, is_known ? &tracked : nullptr);
  note_alert(tracked, alert, delivery, is_repeat, settings_.repeat, now);
  if (begins || standing() != before) {
    entry.mark_changed();
    entry.needs_closings = false;
  }
  if (tracked.state.phase != Phase::kOver) touched_keys_.insert(key);
}

void AlertTracker::retire(const RetiredNode& node) {
  std::erase_if(retired_, [&](const auto& other) { return store_name_of(other.second) == store_name_of(node); });
  retired_.emplace(node.node, node);
  retirement_edits_[store_name_of(node)] = to_json_text(node);
  for (auto& [key, entry] : entries_) {
    if (entry.tracked.alert.node == node.node) entry.mark_changed();
  }
}

bool AlertTracker::is_due(const Entry& entry, Time now) const {
  const TrackedAlert& tracked = entry.tracked;
  if (tracked.state.phase == Phase::kOver || entry.is_under_way()) return false;
  if (entry.progress == Progress::kDue || now < entry.checked_at) return true;
  // A real fault during a drill changes no rule of an earlier release, and details can follow a plain notification.
  const bool lacks_details = tracked.incidents.empty() && now - tracked.state.notified_at < settings_.store_lag;
  const bool is_settled = tracked.state.phase == Phase::kFiring && !tracked.state.drill && !lacks_details &&
                          tracked.firing_severity() == tracked.state.severity;
  return now - entry.checked_at >= (is_settled ? std::min(settings_.repeat, kVerifyFiringEvery) : kPollEvery);
}

// New faults come first, then whichever has waited longest.
std::vector<AlertTracker::NodeAlerts> AlertTracker::due_nodes(Time now) {
  std::map<std::pair<std::string, bool>, NodeAlerts> by_node;
  for (const auto& [key, entry] : entries_) {
    if (!is_due(entry, now)) continue;
    const TrackedAlert& tracked = entry.tracked;
    NodeAlerts& node = by_node[{tracked.alert.node, entry.needs_closings}];
    if (node.keys.empty()) node = {tracked.alert.node, entry.needs_closings, {}, bytes_in_list(tracked.alert.node)};
    node.keys.push_back(key);
    if (needs_tracing(tracked)) node.bytes += bytes_in_list(tracked.alert.subject.uuid);
    // A look back can be slow for one node alone, so it is shared with no other.
    node.max_nodes = std::min(node.max_nodes, entry.needs_closings ? 1 : entry.max_nodes);
    node.is_urgent = node.is_urgent || has_bad_news(tracked);
    node.checked_at = std::min(node.checked_at, entry.checked_at);
  }
  std::vector<NodeAlerts> nodes;
  nodes.reserve(by_node.size());
  for (auto& [name, node] : by_node) nodes.push_back(std::move(node));
  std::ranges::stable_sort(nodes, {},
                           [](const NodeAlerts& node) { return std::pair(!node.is_urgent, node.checked_at); });
  return nodes;
}

void AlertTracker::add_to_job(Job& job, const NodeAlerts& node, Time now) {
  Lookup& lookup = job.lookup;
  if (!node.node.empty()) lookup.nodes.push_back(node.node);
  for (const std::string& key : node.keys) {
    Entry& entry = entries_.at(key);
    const TrackedAlert& tracked = entry.tracked;
    const Basis basis = basis_of(tracked.alert);
    entry.progress = Progress::kUnderWay;
    job.keys.push_back(key);
    if (needs_tracing(tracked)) lookup.uuids.push_back(tracked.alert.subject.uuid);
    if (has_bad_news(tracked) || is_reminder_due(tracked, settings_.repeat, now)) lookup.wants_impact = true;
    if (basis == Basis::kDcgmReadings || basis == Basis::kDcgmFault) lookup.wants_dcgm = true;
    if (!entry.needs_closings) continue;
    // The agent shows a close for an hour, and the gateway may have been away for longer.
    const Duration age = std::clamp<Duration>(now - tracked.evidence_needed_since(), 0ms, kMaxLookBack);
    lookup.look_back = std::max(lookup.look_back.value_or(0ms), age + kAlertLag);
  }
}

std::vector<AlertTracker::Job> AlertTracker::due_jobs(Time now) {
  struct Filling {
    size_t job = 0;
    size_t nodes = 0;
    size_t bytes = 0;
  };
  std::vector<Job> jobs;
  std::map<std::pair<bool, size_t>, Filling> fillings;  // the latest job for each urgency and size
  for (const NodeAlerts& node : due_nodes(now)) {
    Filling& filling = fillings[{node.is_urgent, node.max_nodes}];
    if (filling.nodes == 0 || filling.nodes >= node.max_nodes || filling.bytes + node.bytes > kMaxNameListBytes) {
      if (jobs_under_way_ >= (node.is_urgent ? kMaxJobs : kMaxRoutineJobs)) continue;
      ++jobs_under_way_;
      filling = {.job = jobs.size()};
      jobs.emplace_back();
    }
    add_to_job(jobs[filling.job], node, now);
    ++filling.nodes;
    filling.bytes += node.bytes;
  }
  return jobs;
}

std::vector<alerting::Notification> AlertTracker::evaluate(const Job& job, Facts facts, Time now) {
  --jobs_under_way_;
  const size_t nodes = job.lookup.nodes.size();
  const bool timed_out = facts.current.timed_out;
  const SortedFacts sorted(std::move(facts), settings_.cluster_labels);
  std::vector<alerting::Notification> notifications;
  for (const std::string& key : job.keys) {
    Entry& entry = entries_.at(key);
    entry.max_nodes = timed_out ? std::max<size_t>(nodes / kSplitFactor, 1) : kMaxNodesInQuery;
    // Old facts can still tell of a new fault, but not of its end.
    const bool is_outdated = entry.progress == Progress::kOutdated;
    entry.progress = is_outdated || (timed_out && nodes > 1) ? Progress::kDue : Progress::kWaiting;
    if (is_outdated && entry.tracked.state.phase != Phase::kPending) continue;
    if (auto notification = evaluate_entry(key, entry, sorted, now)) notifications.push_back(std::move(*notification));
  }
  return notifications;
}

std::optional<alerting::Notification> AlertTracker::evaluate_entry(const std::string& key, Entry& entry,
                                                                   const SortedFacts& facts, Time now) {
  TrackedAlert& tracked = entry.tracked;
  const bool node_is_broken = basis_of(tracked.alert) == Basis::kAgentSilence && is_broken(tracked.alert);
  const Examination found =
      examine(tracked, facts, {now, settings_.repeat, settings_.store_lag, retired_, node_is_broken});
  alerting::Step step = alerting::next(std::move(tracked.state), found.evidence, now);
  tracked.state = std::move(step.state);
  entry.checked_at = now;
  entry.needs_closings = step.needs_closings;
  if (step.needs_closings) entry.progress = Progress::kDue;
  // Once a day is enough to keep it, and spares the disk.
  if (found.evidence.observed != Health::kHealthy && now - tracked.last_received_at > 24h)
    tracked.last_received_at = now;
  touched_keys_.insert(key);
  if (!step.notification) {
    if (alerting::acknowledgement_of(found.evidence.open, now)) tracked.wants_reminder = false;
    return std::nullopt;
  }

  os::log_debug("{}: {} is due; Prometheus gave {}, {} of its rules fire, and {} incidents ended without evidence", key,
                name(step.notification->type), name(found.evidence.finding), tracked.firing_rules.size(),
                tracked.state.unproven.size());
  tracked.wants_reminder = false;
  step.notification->at = now;
  step.notification->alert_id = alerting::make_alert_id(key);
  describe(*step.notification, tracked, found, facts);
  return std::move(step.notification);
}

// Whether the alert's node has an unhealthy GPU, or is unhealthy itself, as far as the gateway knows.
bool AlertTracker::is_broken(const Alert& alert) const {
  const std::string start = alert.node + "/";
  for (auto entry = entries_.lower_bound(start); entry != entries_.end() && entry->first.starts_with(start); ++entry) {
    const TrackedAlert& other = entry->second.tracked;
    const bool is_unhealthy = other.state.phase != Phase::kOver && other.state.severity == Health::kUnhealthy;
    if (is_unhealthy && basis_of(other.alert) == Basis::kAgentHealth && other.alert.cluster == alert.cluster)
      return true;
  }
  return false;
}

bool AlertTracker::has_expired(const TrackedAlert& tracked, Time now) const {
  if (tracked.state.phase == Phase::kOver) {
    const Time last_touched = std::max(tracked.last_received_at, tracked.state.notified_at);
    return now - last_touched > kKeepWhenOver || entries_.size() > kMaxEntriesWithEnded;
  }
  const bool is_known_broken = tracked.state.severity == Health::kUnhealthy && !tracked.witnesses.empty() &&
                               basis_of(tracked.alert) == Basis::kAgentHealth;
  return !is_known_broken && now - tracked.last_received_at > kForgetAfter;
}

alerting::Store::Edits AlertTracker::take_edits(Time now) {
  alerting::Store::Edits edits = std::exchange(retirement_edits_, {});
  for (const std::string& key : std::exchange(touched_keys_, {})) {
    std::string json = to_json_text(entries_.at(key).tracked);
    const uint64_t checksum = stable_hash(json);
    if (checksums_[key] != checksum) edits[std::string(kPrefix) + key] = std::move(json);
    checksums_[key] = checksum;
  }
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    if (entry->second.is_under_way() || !has_expired(entry->second.tracked, now)) {
      ++entry;
      continue;
    }
    edits[std::string(kPrefix) + entry->first] = std::nullopt;
    checksums_.erase(entry->first);
    entry = entries_.erase(entry);
  }
  for (auto node = retired_.begin(); node != retired_.end();) {
    // A ruler that does not scrape the gateway goes on alerting, and its alerts need the retirement.
    const std::string start = node->first + "/";
    const auto alert = entries_.lower_bound(start);
    const bool is_needed = alert != entries_.end() && alert->first.starts_with(start);
    if (is_needed || now - node->second.retirement.at < kKeepRetirement) {
      ++node;
      continue;
    }
    edits[store_name_of(node->second)] = std::nullopt;
    node = retired_.erase(node);
  }
  return edits;
}

std::vector<std::string_view> AlertTracker::open_keys() const {
  std::vector<std::string_view> keys;
  for (const auto& [key, entry] : entries_) {
    if (entry.tracked.state.phase != Phase::kOver) keys.push_back(key);
  }
  return keys;
}

std::vector<Cluster> AlertTracker::clusters_of(const std::string& node) const {
  std::vector<Cluster> clusters;
  for (const auto& [key, entry] : entries_) {
    const TrackedAlert& tracked = entry.tracked;
    if (tracked.alert.node == node && tracked.state.phase != Phase::kOver) clusters.push_back(tracked.alert.cluster);
  }
  return clusters;
}

}  // namespace gpuwitness::gateway
