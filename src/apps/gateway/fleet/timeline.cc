#include "apps/gateway/fleet/timeline.h"

#include <set>

#include "apps/gateway/prometheus/incident_series.h"
#include "apps/gateway/prometheus/promql.h"
#include "base/text.h"
#include "catalog/wording.h"
#include "platform/os/clock.h"

namespace gpuwitness::gateway {
namespace {

using State = TimelineEntry::State;

constexpr Duration kTimelineTimeout = 1min;
constexpr Duration kStayStep = 10min;

bool is_named(const Workload& workload, const std::string& job) {
  const std::string prefix = workload.namespace_name + "/";
  return job == workload.pod || job == workload.owner || job == prefix + workload.pod ||
         job == prefix + workload.owner || job == workload.owner_name();
}

class TimelineReader {
 public:
  TimelineReader(const Prometheus& prometheus, const TimelineQuery& query) : prometheus_(prometheus), query_(query) {}

  Result<Timeline> read() {
    for (const Sample& sample : ever("gpuwitness_incident_reason")) add_incident(sample, State::kUnknown);
    for (const Sample& sample : ask("gpuwitness_incident_reason")) add_incident(sample, State::kOpen);
    for (const Sample& sample : ever("gpuwitness_incident_closed_reason")) add_incident(sample, State::kClosed);
    add_incidents_without_reasons();
    for (const Sample& sample : ever("gpuwitness_incident_workload")) add_workload(sample);
    for (const Sample& sample : ever("gpuwitness_gpu_held"))
      entry_of(sample, sample.label({"hold"})).hold = hold_of(sample);
    for (const Sample& sample : ask("gpuwitness_gpu_held"))
      entry_of(sample, sample.label({"hold"})).state = State::kOpen;
    end_holds_of_live_nodes();

    Timeline timeline{
        .at = now_, .since = query_.since, .stays = query_.uuid.empty() ? std::vector<Stay>() : read_stays()};
    if (status_.failed()) return fail("Prometheus does not answer: {}", status_.problem);
    timeline.warning = status_.problem;
    for (auto& [key, entry] : entries_) {
      if (!is_wanted(entry, timeline.stays)) continue;
      if (entry.incident) catalog::word_in_english(*entry.incident);
      timeline.entries.push_back(std::move(entry));
    }
    std::ranges::stable_sort(timeline.entries, {}, &TimelineEntry::began);
    return timeline;
  }

 private:
  using Key = std::tuple<std::string, Cluster, std::string>;  // ends in the incident's or hold's id

  std::vector<Sample> ask(const std::string& promql, std::optional<Time> at = {}) {
    Answer answer = status_.failed() ? Answer() : prometheus_.ask(promql, kTimelineTimeout, at);
    std::vector<Sample> samples = std::exchange(answer.samples, {});
    status_.add(answer);
    return samples;
  }

  int64_t window_seconds() const { return std::max<Duration>(now_ - query_.since, 1min) / 1s; }

  std::vector<Sample> ever(std::string_view metric) {
    return ask(fmt::format("last_over_time({}[{}s])", metric, window_seconds()));
  }

  Key key_of(const Sample& sample, std::string id) const {
    return {sample.node(), prometheus_.cluster_labels.of(sample.labels), std::move(id)};
  }

  TimelineEntry& entry_of(const Sample& sample, std::string id) {
    const Key key = key_of(sample, std::move(id));
    return entries_.try_emplace(key, TimelineEntry{sample.node(), name_of(std::get<Cluster>(key))}).first->second;
  }

  // An incident has another series whenever its words or its acknowledgement change.
  void add_incident(const Sample& sample, State state, std::string id = "") {
    if (!from_name<Kind>(sample.label({"kind"}))) return;
    Incident incident = incident_of(sample);
    if (id.empty()) id = incident.id = incident.arguments[catalog::argument::kIncident];
    TimelineEntry& entry = entry_of(sample, id);
    const Time time = from_unix(sample.value);
    const Incident known = entry.incident.value_or(Incident{.opened = time});
    // One that opened and closed between two scrapes has only the series of its close.
    incident.opened = incident.last_seen = time_in(sample, "opened").value_or(std::min(known.opened, time));
    if (state == State::kClosed) incident.closed = time;
    const bool is_ack_outdated = known.ack && (!incident.ack || known.ack->at > incident.ack->at);
    if (state != State::kOpen && is_ack_outdated) incident.ack = known.ack;
    entry.incident = std::move(incident);
    entry.state = state;
  }

  // An agent of the earlier release publishes no ids, so only the latest of each of its faults is found.
  void add_incidents_without_reasons() {
    const auto fault_of = [](const Sample& sample) {
      return fmt::format("{}/{}/{}", sample.label({"pci"}), sample.label({"kind"}), sample.label({"code"}));
    };
    std::set<std::pair<std::string, Cluster>> with_reasons;
    for (const auto& [key, entry] : entries_) with_reasons.emplace(entry.node, std::get<Cluster>(key));
    const auto add_all = [&](const std::vector<Sample>& samples, State state) {
      for (const Sample& sample : samples) {
        if (with_reasons.contains({sample.node(), prometheus_.cluster_labels.of(sample.labels)})) continue;
        const auto known = entries_.find(key_of(sample, fault_of(sample)));
        const bool is_of_earlier_fault = known != entries_.end() && known->second.began() > from_unix(sample.value);
        if (!is_of_earlier_fault) add_incident(sample, state, fault_of(sample));
      }
    };
    add_all(ever("gpuwitness_incident_opened"), State::kUnknown);
    add_all(ever("gpuwitness_incident_closed"), State::kClosed);
    add_all(ask("gpuwitness_incident_opened"), State::kOpen);
  }

  void add_workload(const Sample& sample) {
    const auto entry = entries_.find(key_of(sample, sample.label({"incident"})));
    if (entry == entries_.end()) return;
    std::optional<Incident>& incident = entry->second.incident;
    const Workload workload = workload_of(sample);
    if (incident && std::ranges::count(incident->workloads, workload) == 0) incident->workloads.push_back(workload);
  }

  void end_holds_of_live_nodes() {
    std::vector<std::string> nodes;
    for (const auto& [key, entry] : entries_) {
      if (entry.hold && entry.state == State::kUnknown && std::ranges::count(nodes, entry.node) == 0)
        nodes.push_back(entry.node);
    }
    std::set<Key> live;
    for (const auto& list : in_lists(nodes)) {
      for (const Sample& sample : ask(fmt::format("gpuwitness_paused{{node=~{}}}", one_of(list))))
        live.insert(key_of(sample, ""));
    }
    for (auto& [key, entry] : entries_) {
      if (entry.hold && entry.state == State::kUnknown && live.contains({entry.node, std::get<Cluster>(key), ""}))
        entry.state = State::kClosed;
    }
  }

  std::vector<Stay> read_stays() {
    const std::string steps = fmt::format(
        "(max by (node{}, pci) (last_over_time(gpuwitness_gpu_info{{uuid={}}}[{}s])) * 0 + time())[{}s:{}s]",
        prometheus_.cluster_labels.listed(), string_literal(query_.uuid), kStayStep / 1s,
        window_seconds() + kStayStep / 1s, kStayStep / 1s);
    const Time last_step = now_ - now_.time_since_epoch() % kStayStep + kStayStep;  // so that the newest sample counts
    std::map<Labels, Time> last_seen;
    for (const Sample& sample : ask("max_over_time(" + steps + ")", last_step))
      last_seen[sample.labels] = from_unix(sample.value);
    std::vector<Stay> stays;
    for (const Sample& sample : ask("min_over_time(" + steps + ")", last_step)) {
      stays.push_back({sample.node(), name_of(prometheus_.cluster_labels.of(sample.labels)), sample.label({"pci"}),
                       from_unix(sample.value) - kStayStep, std::min(last_seen[sample.labels], now_)});
    }
    std::ranges::sort(stays, {}, &Stay::first_seen);
    return stays;
  }

  bool is_of_card(const TimelineEntry& entry, const std::vector<Stay>& stays) const {
    if (entry.hold) return entry.hold->uuid == query_.uuid;
    if (!entry.incident || !entry.incident->pci) return false;
    const std::string address = entry.incident->pci->text();
    if (!entry.incident->uuid.empty()) return entry.incident->uuid == query_.uuid;
    return std::ranges::any_of(stays, [&](const Stay& stay) {
      return stay.node == entry.node && stay.cluster == entry.cluster && stay.pci == address &&
             entry.began() >= stay.first_seen && entry.began() <= stay.last_seen;
    });
  }

  bool is_wanted(const TimelineEntry& entry, const std::vector<Stay>& stays) const {
    // An agent shows a close for an hour.
    const bool is_over = entry.incident && entry.incident->closed && *entry.incident->closed < query_.since;
    const bool has_hit_job =
        entry.incident && std::ranges::any_of(entry.incident->workloads,
                                              [&](const Workload& workload) { return is_named(workload, query_.job); });
    return (entry.incident || entry.hold) && !is_over && (query_.job.empty() || has_hit_job) &&
           (query_.uuid.empty() || is_of_card(entry, stays));
  }

  const Prometheus& prometheus_;
  const TimelineQuery& query_;
  const Time now_ = os::now().wall;
  std::map<Key, TimelineEntry> entries_;
  Answer status_;  // of all answers so far, without their samples
};

}  // namespace

Result<Timeline> read_timeline(const Prometheus& prometheus, const TimelineQuery& query) {
  return TimelineReader(prometheus, query).read();
}

}  // namespace gpuwitness::gateway
