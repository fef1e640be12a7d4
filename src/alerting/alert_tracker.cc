#include "alerting/alert_tracker.h"

#include <algorithm>
#include <utility>

#include "alerting/notification_fields.h"
#include "base/json_text.h"
#include "base/text.h"

namespace gpuwitness::alerting {

template <class F>
void fields(AlertState& v, F& f) {
  f("subject", v.subject);
  f("drill", v.drill);
  f("since", v.since);
  f("incidents", v.incidents);
  f("told_severity", v.notified_severity);
  f("told_action", v.notified_action);
  f("told_at", v.last_notified_at);
  f("incomplete", v.incomplete);
}

namespace {

// A degraded GPU still works, and a warning stays open for a day.
constexpr int kDegradedPatience = 8;
constexpr size_t kMaxIncidents = 64;

const Incident* find_by_id(const std::vector<Incident>& incidents, const std::string& id) {
  const auto found = std::ranges::find(incidents, id, &Incident::id);
  return found == incidents.end() ? nullptr : &*found;
}

const GpuReport* gpu_at(const Report& report, const std::optional<Pci>& pci) {
  const auto found = std::ranges::find(report.gpus, pci, &GpuReport::pci);
  return found == report.gpus.end() ? nullptr : &*found;
}

struct Need {
  Health severity = Health::kHealthy;
  Action action = Action::kNone;
};

Need need_of(const std::vector<Incident>& incidents) {
  Need need;
  for (const Incident& one : incidents) need.severity = std::max(need.severity, one.severity);
  for (const Incident& one : incidents) {
    if (one.severity == need.severity) need.action = std::max(need.action, one.action);
  }
  return need;
}

bool is_worse(const Need& need, const AlertState& episode) {
  return std::tie(need.severity, need.action) > std::tie(episode.notified_severity, episode.notified_action);
}

// What a reboot would hit. The fault often kills the work that was on its GPU, which the incident remembers.
void add_impact(const Report& report, Notification& notification) {
  std::map<std::string, std::set<std::string>> pods_by_owner;
  for (const GpuReport& gpu : report.gpus) {
    GpuLine line{{gpu.pci, gpu.index, gpu.uuid}};
    const auto own = std::ranges::find(notification.incidents, gpu.pci, &Incident::pci);
    const bool remembered = own != notification.incidents.end();
    for (const Workload& one : gpu.workloads.empty() && remembered ? own->workloads : gpu.workloads) {
      if (std::ranges::count(line.work, one.name()) == 0) line.work.push_back(one.name());
    }
    for (const Workload& one : gpu.workloads) {
      if (!one.owner.empty() && !one.pod.empty()) pods_by_owner[one.owner_name()].insert(one.pod);
    }
    if (line.work.empty()) {
      for (const Process& process : gpu.processes.empty() && remembered ? own->processes : gpu.processes)
        line.work.push_back(fmt::format("{} (pid {})", sanitize(process.name, 60), process.pid));
    }
    notification.gpus.push_back(std::move(line));
  }
  for (const auto& [owner, pods] : pods_by_owner) notification.owners.push_back({owner, static_cast<int>(pods.size())});
}

Notification make_notification(NotificationType type, const AlertState& episode, std::vector<Incident> incidents,
                               const Report& report, Time now) {
  std::ranges::stable_sort(incidents, std::ranges::greater(), &Incident::severity);
  Notification notification{.type = type,
                            .node = report.node,
                            .subjects = {episode.subject},
                            .severity = need_of(incidents).severity,
                            .drill = episode.drill,
                            .replay = report.replay,
                            .since = episode.since,
                            .at = report.replay ? report.at : now,  // the report may be seconds old
                            .incidents = std::move(incidents)};
  add_impact(report, notification);
  return notification;
}

std::vector<Incident> closed_of(const AlertState& episode, const std::vector<Incident>& closed) {
  std::vector<Incident> found;
  for (const Incident& one : episode.incidents) {
    if (const Incident* record = find_by_id(closed, one.id)) found.push_back(*record);
  }
  return found;
}

std::vector<Incident> unproven_ends(const AlertState& episode, const Report& report,
                                    const std::vector<Incident>& closed) {
  std::vector<Incident> found;
  for (const Incident& one : episode.incidents) {
    if (one.drill || find_by_id(report.incidents, one.id) != nullptr) continue;
    const Incident* record = find_by_id(closed, one.id);
    if (record == nullptr || may_be_unrepaired(*record)) found.push_back(record != nullptr ? *record : one);
  }
  return found;
}

// The notification for an episode without an open incident. False if it is too early to say.
bool end_episode(const AlertState& episode, const Report& report, const std::vector<Incident>& closed, Time now,
                 std::vector<Notification>& notifications) {
  const GpuReport* gpu = gpu_at(report, episode.subject.pci);
  if ((gpu != nullptr ? gpu->health : report.node_health) == Health::kUnknown) return false;
  // That a demand for a reboot has ended is no good news while the GPU behind it is still broken.
  const bool still_broken = std::ranges::count(report.gpus, Health::kUnhealthy, &GpuReport::health) > 0;
  if (episode.subject.is_node() && !episode.drill && episode.notified_severity == Health::kUnhealthy && still_broken)
    return false;
  // Its notification went to another address, where it has an episode of its own.
  const auto moved = [&](const Incident& one) { return find_by_id(report.incidents, one.id) != nullptr; };
  if (std::ranges::any_of(episode.incidents, moved)) return true;
  const std::vector<Incident> records = closed_of(episode, closed);
  const bool accounted_for = !episode.incomplete && records.size() == episode.incidents.size();
  const NotificationType type =
      accounted_for || episode.drill ? closing_type(records, episode.drill) : NotificationType::kClosed;
  notifications.push_back(make_notification(type, episode, records.empty() ? episode.incidents : records, report, now));
  return true;
}

// In a long episode, an incident that has closed on evidence gives up its place. The mildest goes first.
void make_room(AlertState& episode, const std::vector<Incident>& closed) {
  for (const Health severity : {Health::kDegraded, Health::kUnhealthy}) {
    const auto repaired = std::ranges::find_if(episode.incidents, [&](const Incident& one) {
      const Incident* record = find_by_id(closed, one.id);
      return record != nullptr && record->severity == severity && !is_on_trust(record->closed_by);
    });
    if (repaired == episode.incidents.end()) continue;
    episode.incidents.erase(repaired);
    return;
  }
}

}  // namespace

Result<> check_agent_item(std::string_view name, std::string_view body) {
  if (name.starts_with(AlertTracker::kPrefix)) return from_json_text<AlertState>(body).map([](const AlertState&) {});
  return name.starts_with("card/") ? from_json_text<Notification>(body).map([](const Notification&) {}) : Result<>();
}

AlertTracker::AlertTracker(const std::map<std::string, std::string>& stored, Duration repeat) : repeat_(repeat) {
  for (const auto& [key, body] : stored) {
    if (auto episode = from_json_text<AlertState>(body)) episodes_.emplace(key, std::move(*episode));
  }
}

std::string AlertTracker::enter(const Incident& incident, const Report& report, const std::vector<Incident>& closed,
                                std::set<std::string>& changed) {
  const GpuReport* gpu = gpu_at(report, incident.pci);
  std::string key = (gpu != nullptr ? gpu->pci.text() : "node") + (incident.drill ? "/drill" : "");
  AlertState& episode =
      episodes_.try_emplace(key, AlertState{.drill = incident.drill, .since = incident.opened}).first->second;
  if (gpu != nullptr) episode.subject = {gpu->pci, incident.index ? incident.index : gpu->index, gpu->uuid};
  if (find_by_id(episode.incidents, incident.id) != nullptr) return key;
  if (episode.incidents.size() >= kMaxIncidents && !episode.incomplete) make_room(episode, closed);
  if (episode.incidents.size() < kMaxIncidents) {
    episode.incidents.push_back(incident);
    changed.insert(key);
  } else if (!episode.incomplete) {
    episode.incomplete = true;
    changed.insert(key);
  }
  return key;
}

// An incident can open and close between two looks.
void AlertTracker::enter_unseen(const Report& report, const std::vector<Incident>& closed,
                                std::set<std::string>& changed) {
  const auto last = std::exchange(last_closed_, closed.empty() ? "" : closed.back().id);
  if (!last) return;
  for (auto one = std::ranges::find(closed.rbegin(), closed.rend(), *last, &Incident::id).base(); one != closed.end();
       ++one) {
    const auto has_it = [&](const auto& entry) { return find_by_id(entry.second.incidents, one->id) != nullptr; };
    if (std::ranges::none_of(episodes_, has_it)) enter(*one, report, closed, changed);
  }
}

AlertTracker::Due AlertTracker::look(const Report& report, const std::vector<Incident>& closed, Time now) {
  std::map<std::string, std::vector<Incident>> open;
  std::set<std::string> changed;
  enter_unseen(report, closed, changed);
  for (const Incident& one : report.incidents) open[enter(one, report, closed, changed)].push_back(one);

  const bool any_worse = std::ranges::any_of(episodes_, [&](const auto& entry) {
    return entry.second.notified_severity == Health::kHealthy || is_worse(need_of(open[entry.first]), entry.second);
  });
  burst_began_ = any_worse ? std::optional(std::min(burst_began_.value_or(now), now)) : std::nullopt;
  const bool in_burst = burst_began_ && now < *burst_began_ + kBurst;
  Due due{.next = in_burst ? *burst_began_ + kBurst : now + 1h};
  if (!in_burst) burst_began_.reset();

  for (auto entry = episodes_.begin(); !in_burst && entry != episodes_.end();) {
    auto& [key, episode] = *entry;
    const std::vector<Incident>& current = open[key];
    const auto tell = [&](NotificationType type, std::vector<Incident> incidents, const Need& need) {
      due.notifications.push_back(make_notification(type, entry->second, std::move(incidents), report, now));
      entry->second.notified_severity = due.notifications.back().severity = need.severity;
      entry->second.notified_action = need.action;
      entry->second.last_notified_at = now;
      changed.insert(entry->first);
    };
    const Need need = need_of(current);
    const auto patience = [&] { return repeat_ * (need.severity == Health::kUnhealthy ? 1 : kDegradedPatience); };
    if (current.empty()) {
      // It came and went before its notification, for example across a crash. It is still news.
      if (episode.notified_severity == Health::kHealthy)
        tell(NotificationType::kFiring, episode.incidents, need_of(episode.incidents));
      if (end_episode(episode, report, closed, now, due.notifications)) {
        changed.insert(key);
        entry = episodes_.erase(entry);
        continue;
      }
    } else if (is_worse(need, episode)) {
      tell(NotificationType::kFiring, current, need);
    } else if (need.severity < episode.notified_severity) {
      std::vector<Incident> both = closed_of(episode, closed);
      both.insert(both.end(), current.begin(), current.end());
      tell(NotificationType::kStillDegraded, std::move(both), need);
      due.notifications.back().unproven = unproven_ends(episode, report, closed);
    } else if (now - episode.last_notified_at >= patience() || now < episode.last_notified_at) {
      tell(NotificationType::kReminder, current, need);
    }
    if (!current.empty()) due.next = std::min(due.next, episode.last_notified_at + patience());
    ++entry;
  }

  for (const std::string& key : changed) {
    const auto found = episodes_.find(key);
    due.edits[std::string(kPrefix) + key] =
        found == episodes_.end() ? std::nullopt : std::optional(to_json_text(found->second));
  }
  due.notifications = merged_by_node(std::move(due.notifications));
  return due;
}

}  // namespace gpuwitness::alerting
