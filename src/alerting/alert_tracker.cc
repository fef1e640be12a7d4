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

bool has_bad_news(const TrackedAlert& alert, const std::vector<Incident>& open) {
  const Urgency urgency = urgency_of(open);
  return !alert.state.was_notified() ||
         std::tie(urgency.severity, urgency.action) > std::tie(alert.state.severity, alert.state.action);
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
    if (gpu.hold) notification.holds.push_back(*gpu.hold);
    if (gpu.awaits_test) notification.awaiting_test.push_back({gpu.pci, gpu.index, gpu.uuid});
    for (const Workload& workload : gpu.workloads) {
      if (!workload.owner.empty() && !workload.pod.empty()) pods_by_owner[workload.owner_name()].insert(workload.pod);
    }
  }
  for (const auto& [owner, pods] : pods_by_owner) notification.owners.push_back({owner, static_cast<int>(pods.size())});
}

// Adds to a step's notification whom it is about.
void describe(Notification& notification, const TrackedAlert& alert, const Report& report, Time now) {
  if (notification.incidents.empty()) notification.incidents = alert.incidents;
  std::ranges::stable_sort(notification.incidents, std::ranges::greater(), &Incident::severity);
  notification.node = report.node;
  notification.subjects = {alert.subject};
  notification.replay = report.replay;
  notification.at = report.replay ? report.at : now;  // the report may be seconds old
  notification.alert_id = alert.id;
  notification.other_faults = faults_of_other_gpus(report.incidents, alert.subject);
  add_impact(report, notification);
}

// Only a record in the history says what closed an incident.
Closings closings_of(const TrackedAlert& alert, const Report& report, const std::vector<Incident>& closed) {
  Closings closings{.has_gap = alert.incomplete};
  for (const Incident& incident : alert.incidents) {
    if (find_by_id(report.incidents, incident.id) != nullptr) continue;
    if (const Incident* record = find_by_id(closed, incident.id)) {
      closings.recorded.push_back(*record);
    } else if (!incident.drill) {
      closings.unrecorded.push_back(incident);
    }
  }
  return closings;
}

// For an alert with no open incident left. One of its incidents can still be in the report: the GPU has moved to
// another address, and taken the incident into that address's alert.
bool has_moved(const TrackedAlert& alert, const Report& report) {
  return std::ranges::any_of(
      alert.incidents, [&](const Incident& incident) { return find_by_id(report.incidents, incident.id) != nullptr; });
}

// Makes room in a long alert. Only an incident that closed on evidence of repair can go, as the alert's end depends
// on the others. A degraded one goes before an unhealthy one.
void forget_one_repaired(TrackedAlert& alert, const std::vector<Incident>& closed) {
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
  const Report& report;
  const std::vector<Incident>& closed;
  Time now;
  std::map<std::string, std::vector<Incident>> open;  // the report's incidents, by the key of their alert
  std::set<std::string> changed_keys;                 // of the alerts that must be stored or erased
  Due due;
};

Result<> check_agent_item(std::string_view name, std::string_view body) {
  if (name.starts_with(AlertTracker::kPrefix))
    return from_json_text<TrackedAlert>(body).map([](const TrackedAlert&) {});
  if (name.starts_with(ChannelSender::kPrefix))
    return from_json_text<Notification>(body).map([](const Notification&) {});
  return {};
}

AlertTracker::AlertTracker(const std::map<std::string, std::string>& stored, Duration repeat) : repeat_(repeat) {
  for (const auto& [key, body] : stored) {
    if (auto alert = from_json_text<TrackedAlert>(body)) alerts_.emplace(key, std::move(*alert));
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
  return std::move(round.due);
}

// Begins the alert if there is none, and gives its key.
std::string AlertTracker::add_to_alert(const Incident& incident, Round& round) {
  const GpuReport* gpu = gpu_at(round.report, incident.pci);
  std::string key = (gpu != nullptr ? gpu->pci.text() : "node") + (incident.drill ? "/drill" : "");
  TrackedAlert& alert =
      alerts_.try_emplace(key, TrackedAlert{.state = {.drill = incident.drill, .since = incident.opened}})
          .first->second;
  if (gpu != nullptr) alert.subject = {gpu->pci, incident.index ? incident.index : gpu->index, gpu->uuid};
  if (find_by_id(alert.incidents, incident.id) != nullptr) return key;

  // A GPU that has moved to another address brings its alert's id along, so that a pager's incident gets its end.
  for (const auto& [other_key, other] : alerts_) {
    if (alert.id.empty() && find_by_id(other.incidents, incident.id) != nullptr) alert.id = other.id;
  }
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
  const auto is_news = [&](const auto& entry) { return has_bad_news(entry.second, round.open[entry.first]); };
  if (std::ranges::none_of(alerts_, is_news)) return false;
  burst_began_ = std::min(burst_began_.value_or(round.now), round.now);  // the clock may have been set back
  return round.now < *burst_began_ + kBurst;
}

void AlertTracker::evaluate_alerts(Round& round) {
  for (auto& [key, alert] : alerts_) evaluate_alert(key, alert, round);
  std::erase_if(alerts_, [](const auto& entry) { return entry.second.state.phase == Phase::kOver; });
}

void AlertTracker::evaluate_alert(const std::string& key, TrackedAlert& alert, Round& round) const {
  const std::vector<Incident>& open = round.open[key];
  if (alert.id.empty()) alert.id = make_alert_id(fmt::format("{}/{}", round.report.node, key));
  // One that ended before its first notification, for example across a crash, is still news.
  if (!alert.state.was_notified()) alert.state.severity = urgency_of(open.empty() ? alert.incidents : open).severity;

  Evidence evidence = evidence_for(alert, open, round);
  while (true) {
    Step step = next(alert.state, evidence, round.now);
    if (step.needs_closings) {
      evidence.closings = closings_of(alert, round.report, round.closed);
      continue;
    }
    if (!step.notification) break;
    alert.state = std::move(step.state);
    round.changed_keys.insert(key);
    evidence.is_reminder_due = false;
    if (alert.state.phase == Phase::kOver && has_moved(alert, round.report)) break;
    describe(*step.notification, alert, round.report, round.now);
    round.due.notifications.push_back(std::move(*step.notification));
  }
  if (open.empty()) return;
  const Time quiet_until = acknowledgement_of(open, round.now).value_or(OperatorNote()).until.value_or(Time());
  const Time reminder = std::max(alert.state.notified_at + reminder_interval(alert.state.severity), quiet_until);
  round.due.next = std::min(round.due.next, reminder);
}

Evidence AlertTracker::evidence_for(const TrackedAlert& alert, const std::vector<Incident>& open,
                                    const Round& round) const {
  const Report& report = round.report;
  const GpuReport* gpu = gpu_at(report, alert.subject.pci);
  const bool is_unknown = open.empty() && (gpu != nullptr ? gpu->health : report.node_health) == Health::kUnknown;
  const Urgency urgency = urgency_of(open);
  const Duration since_notified = round.now - alert.state.notified_at;  // negative if the clock was set back
  return {.finding = is_unknown ? Finding::kNothing : Finding::kFound,
          .observed = urgency.severity,
          .action = urgency.action,
          .is_drill = alert.state.drill,
          .open = open,
          .is_reminder_due = since_notified >= reminder_interval(urgency.severity) || since_notified < 0ms,
          .has_unhealthy_gpu_behind_it = open.empty() && alert.subject.is_node() &&
                                         std::ranges::count(report.gpus, Health::kUnhealthy, &GpuReport::health) > 0};
}

Duration AlertTracker::reminder_interval(Health severity) const {
  return severity == Health::kUnhealthy ? repeat_ : repeat_ * kDegradedReminderFactor;
}

}  // namespace gpuwitness::alerting
