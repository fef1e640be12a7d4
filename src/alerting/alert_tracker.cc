#include "alerting/alert_tracker.h"

#include <algorithm>
#include <utility>

#include "alerting/channel_sender.h"
#include "base/json.h"
#include "base/text.h"

namespace gpuwitness::alerting {
namespace {

// Reminders of a degraded subject are this many times rarer: its GPU still works, and a warning stays open for a day.
constexpr int kDegradedReminderFactor = 8;
constexpr size_t kMaxIncidents = 64;  // of one alert

const Incident* find_by_id(const std::vector<Incident>& incidents, const std::string& id) {
  const auto found = std::ranges::find(incidents, id, &Incident::id);
  return found == incidents.end() ? nullptr : &*found;
}

const GpuReport* gpu_at(const Report& report, const std::optional<Pci>& pci) {
  const auto found = std::ranges::find(report.gpus, pci, &GpuReport::pci);
  return found == report.gpus.end() ? nullptr : &*found;
}

// The worst severity of some incidents, and the heaviest action among those that have it.
struct Urgency {
  Health severity = Health::kHealthy;
  Action action = Action::kNone;
};

Urgency urgency_of(const std::vector<Incident>& incidents) {
  Urgency urgency;
  for (const Incident& incident : incidents) urgency.severity = std::max(urgency.severity, incident.severity);
  for (const Incident& incident : incidents) {
    if (incident.severity == urgency.severity) urgency.action = std::max(urgency.action, incident.action);
  }
  return urgency;
}

bool was_notified(const AlertState& alert) { return alert.notified_severity != Health::kHealthy; }

bool is_worse_than_notified(const Urgency& urgency, const AlertState& alert) {
  return std::tie(urgency.severity, urgency.action) > std::tie(alert.notified_severity, alert.notified_action);
}

// The pods or jobs on a GPU, or failing that its processes. A fault often kills them, so where the GPU has none now,
// those count that its incident recorded.
std::vector<std::string> work_on(const GpuReport& gpu, const std::vector<Incident>& incidents) {
  const auto incident = std::ranges::find(incidents, gpu.pci, &Incident::pci);
  const bool has_incident = incident != incidents.end();
  std::vector<std::string> work;
  for (const Workload& workload : gpu.workloads.empty() && has_incident ? incident->workloads : gpu.workloads) {
    if (std::ranges::count(work, workload.name()) == 0) work.push_back(workload.name());
  }
  if (!work.empty()) return work;
  for (const Process& process : gpu.processes.empty() && has_incident ? incident->processes : gpu.processes)
    work.push_back(fmt::format("{} (pid {})", sanitize(process.name, 60), process.pid));
  return work;
}

// Adds what a reboot would hit: the work on each GPU, and how many pods each owner has on the node.
void add_impact(const Report& report, Notification& notification) {
  std::map<std::string, std::set<std::string>> pods_by_owner;
  for (const GpuReport& gpu : report.gpus) {
    notification.gpus.push_back({{gpu.pci, gpu.index, gpu.uuid}, work_on(gpu, notification.incidents)});
    for (const Workload& workload : gpu.workloads) {
      if (!workload.owner.empty() && !workload.pod.empty()) pods_by_owner[workload.owner_name()].insert(workload.pod);
    }
  }
  for (const auto& [owner, pods] : pods_by_owner) notification.owners.push_back({owner, static_cast<int>(pods.size())});
}

Notification make_notification(NotificationType type, const AlertState& alert, std::vector<Incident> incidents,
                               const Report& report, Time now) {
  std::ranges::stable_sort(incidents, std::ranges::greater(), &Incident::severity);
  Notification notification{.type = type,
                            .node = report.node,
                            .subjects = {alert.subject},
                            .severity = urgency_of(incidents).severity,
                            .drill = alert.drill,
                            .replay = report.replay,
                            .since = alert.since,
                            .at = report.replay ? report.at : now,  // the report may be seconds old
                            .incidents = std::move(incidents)};
  add_impact(report, notification);
  return notification;
}

// The history's records of the alert's incidents. Only a record says what closed one.
std::vector<Incident> close_records(const AlertState& alert, const std::vector<Incident>& closed) {
  std::vector<Incident> records;
  for (const Incident& incident : alert.incidents) {
    if (const Incident* record = find_by_id(closed, incident.id)) records.push_back(*record);
  }
  return records;
}

// The alert's real faults that are no longer open, and for which nothing shows a repair: they were closed by hand or
// by time, or their record is lost.
std::vector<Incident> ended_without_proof(const AlertState& alert, const Report& report,
                                          const std::vector<Incident>& closed) {
  std::vector<Incident> unproven;
  for (const Incident& incident : alert.incidents) {
    const bool is_open = find_by_id(report.incidents, incident.id) != nullptr;
    if (incident.drill || is_open) continue;
    const Incident* record = find_by_id(closed, incident.id);
    if (record == nullptr) {
      unproven.push_back(incident);
    } else if (may_be_unrepaired(*record)) {
      unproven.push_back(*record);
    }
  }
  return unproven;
}

// For an alert with no open incident left: whether the report is good enough to announce its end.
bool may_end(const AlertState& alert, const Report& report) {
  const GpuReport* gpu = gpu_at(report, alert.subject.pci);
  const Health health = gpu != nullptr ? gpu->health : report.node_health;
  if (health == Health::kUnknown) return false;
  // The node's alert may be a demand for a reboot. Its end is no good news while the GPU behind it is still broken.
  const bool is_serious_node_alert =
      alert.subject.is_node() && !alert.drill && alert.notified_severity == Health::kUnhealthy;
  const bool has_unhealthy_gpu = std::ranges::count(report.gpus, Health::kUnhealthy, &GpuReport::health) > 0;
  return !(is_serious_node_alert && has_unhealthy_gpu);
}

// For an alert with no open incident left. One of its incidents can still be in the report: the GPU has moved to
// another address, and taken the incident into that address's alert.
bool has_moved(const AlertState& alert, const Report& report) {
  return std::ranges::any_of(
      alert.incidents, [&](const Incident& incident) { return find_by_id(report.incidents, incident.id) != nullptr; });
}

Notification make_final_notification(const AlertState& alert, const Report& report, const std::vector<Incident>& closed,
                                     Time now) {
  const std::vector<Incident> records = close_records(alert, closed);
  const bool has_every_record = !alert.incomplete && records.size() == alert.incidents.size();
  const NotificationType type =
      has_every_record || alert.drill ? closing_type(records, alert.drill) : NotificationType::kClosed;
  return make_notification(type, alert, records.empty() ? alert.incidents : records, report, now);
}

// Makes room in a long alert. Only an incident that closed on evidence of repair can go, as the alert's end depends
// on the others. A degraded one goes before an unhealthy one.
void forget_one_repaired(AlertState& alert, const std::vector<Incident>& closed) {
  for (const Health severity : {Health::kDegraded, Health::kUnhealthy}) {
    const auto repaired = std::ranges::find_if(alert.incidents, [&](const Incident& incident) {
      const Incident* record = find_by_id(closed, incident.id);
      return record != nullptr && record->severity == severity && !is_on_trust(record->closed_by);
    });
    if (repaired == alert.incidents.end()) continue;
    alert.incidents.erase(repaired);
    return;
  }
}

}  // namespace

// The inputs and the results of one evaluate().
struct AlertTracker::Round {
  // Sends a notification about an alert that goes on, and notes that in the alert.
  Notification& notify(NotificationType type, const std::string& key, AlertState& alert,
                       std::vector<Incident> incidents, const Urgency& urgency) {
    alert.notified_severity = urgency.severity;
    alert.notified_action = urgency.action;
    alert.last_notified_at = now;
    changed_keys.insert(key);
    Notification& notification =
        due.notifications.emplace_back(make_notification(type, alert, std::move(incidents), report, now));
    notification.severity = urgency.severity;  // `incidents` may have worse ones that are closed
    return notification;
  }

  const Report& report;
  const std::vector<Incident>& closed;
  Time now;
  std::map<std::string, std::vector<Incident>> open;  // the report's incidents, by the key of their alert
  std::set<std::string> changed_keys;                 // of the alerts that must be stored or erased
  Due due;
};

Result<> check_agent_item(std::string_view name, std::string_view body) {
  if (name.starts_with(AlertTracker::kPrefix)) return from_json_text<AlertState>(body).map([](const AlertState&) {});
  if (name.starts_with(ChannelSender::kPrefix))
    return from_json_text<Notification>(body).map([](const Notification&) {});
  return {};
}

AlertTracker::AlertTracker(const std::map<std::string, std::string>& stored, Duration repeat) : repeat_(repeat) {
  for (const auto& [key, body] : stored) {
    if (auto alert = from_json_text<AlertState>(body)) alerts_.emplace(key, std::move(*alert));
  }
}

AlertTracker::Due AlertTracker::evaluate(const Report& report, const std::vector<Incident>& closed, Time now) {
  Round round{.report = report, .closed = closed, .now = now, .due = {.next = now + 1h}};
  add_missed_incidents(round);
  for (const Incident& incident : report.incidents) {
    const std::string key = add_to_alert(incident, round);
    round.open[key].push_back(incident);
  }

  if (waits_for_burst(round)) {
    round.due.next = *burst_began_ + kBurst;
  } else {
    burst_began_.reset();
    evaluate_alerts(round);
  }

  for (const std::string& key : round.changed_keys) {
    const auto alert = alerts_.find(key);
    round.due.edits[std::string(kPrefix) + key] =
        alert == alerts_.end() ? std::nullopt : std::optional(to_json_text(alert->second));
  }
  round.due.notifications = merged_by_node(std::move(round.due.notifications));
  return std::move(round.due);
}

// Begins the alert if there is none, and gives its key.
std::string AlertTracker::add_to_alert(const Incident& incident, Round& round) {
  const GpuReport* gpu = gpu_at(round.report, incident.pci);
  std::string key = (gpu != nullptr ? gpu->pci.text() : "node") + (incident.drill ? "/drill" : "");
  AlertState& alert =
      alerts_.try_emplace(key, AlertState{.drill = incident.drill, .since = incident.opened}).first->second;
  if (gpu != nullptr) alert.subject = {gpu->pci, incident.index ? incident.index : gpu->index, gpu->uuid};
  if (find_by_id(alert.incidents, incident.id) != nullptr) return key;

  if (alert.incidents.size() >= kMaxIncidents && !alert.incomplete) forget_one_repaired(alert, round.closed);
  if (alert.incidents.size() < kMaxIncidents) {
    alert.incidents.push_back(incident);
    round.changed_keys.insert(key);
  } else if (!alert.incomplete) {
    alert.incomplete = true;
    round.changed_keys.insert(key);
  }
  return key;
}

// An incident can open and close between two evaluations. It is then found only at the end of the history.
void AlertTracker::add_missed_incidents(Round& round) {
  const std::vector<Incident>& closed = round.closed;
  const std::optional<std::string> previous_id = last_closed_id_;
  last_closed_id_ = closed.empty() ? "" : closed.back().id;
  if (!previous_id) return;  // what closed before the start is not news

  const auto first_new = std::ranges::find(closed.rbegin(), closed.rend(), *previous_id, &Incident::id).base();
  for (const Incident& incident : std::ranges::subrange(first_new, closed.end())) {
    const auto has_it = [&](const auto& entry) { return find_by_id(entry.second.incidents, incident.id) != nullptr; };
    if (std::ranges::none_of(alerts_, has_it)) add_to_alert(incident, round);
  }
}

// The first bad news begins a burst. Every notification then waits until kBurst has passed.
bool AlertTracker::waits_for_burst(Round& round) {
  const bool has_bad_news = std::ranges::any_of(alerts_, [&](const auto& entry) {
    const auto& [key, alert] = entry;
    return !was_notified(alert) || is_worse_than_notified(urgency_of(round.open[key]), alert);
  });
  if (!has_bad_news) return false;
  burst_began_ = std::min(burst_began_.value_or(round.now), round.now);  // the clock may have been set back
  return round.now < *burst_began_ + kBurst;
}

void AlertTracker::evaluate_alerts(Round& round) {
  std::vector<std::string> ended_keys;
  for (auto& [key, alert] : alerts_) {
    if (!round.open[key].empty()) {
      evaluate_open(key, alert, round);
      continue;
    }
    // It began and ended before its first notification, for example across a crash. It is still news.
    if (!was_notified(alert))
      round.notify(NotificationType::kFiring, key, alert, alert.incidents, urgency_of(alert.incidents));
    if (!may_end(alert, round.report)) continue;
    if (!has_moved(alert, round.report))
      round.due.notifications.push_back(make_final_notification(alert, round.report, round.closed, round.now));
    ended_keys.push_back(key);
  }
  for (const std::string& key : ended_keys) {
    alerts_.erase(key);
    round.changed_keys.insert(key);
  }
}

void AlertTracker::evaluate_open(const std::string& key, AlertState& alert, Round& round) const {
  const std::vector<Incident>& open = round.open[key];
  const Urgency urgency = urgency_of(open);
  const Duration interval = reminder_interval(urgency.severity);
  const bool clock_was_set_back = round.now < alert.last_notified_at;
  if (is_worse_than_notified(urgency, alert)) {
    round.notify(NotificationType::kFiring, key, alert, open, urgency);
  } else if (urgency.severity < alert.notified_severity) {
    std::vector<Incident> closed_and_open = close_records(alert, round.closed);
    closed_and_open.insert(closed_and_open.end(), open.begin(), open.end());
    Notification& notification =
        round.notify(NotificationType::kStillDegraded, key, alert, std::move(closed_and_open), urgency);
    notification.unproven = ended_without_proof(alert, round.report, round.closed);
  } else if (round.now - alert.last_notified_at >= interval || clock_was_set_back) {
    round.notify(NotificationType::kReminder, key, alert, open, urgency);
  }
  round.due.next = std::min(round.due.next, alert.last_notified_at + interval);
}

Duration AlertTracker::reminder_interval(Health severity) const {
  return severity == Health::kUnhealthy ? repeat_ : repeat_ * kDegradedReminderFactor;
}

}  // namespace gpuwitness::alerting
