// One GPU's faults as the alerting sees them: its agent's reports, and its series in a store that lags.
#pragma once

#include <deque>

#include "apps/gateway/alerts/lookup.h"
#include "apps/gateway/prometheus/promql.h"
#include "model/report.h"
#include "world.h"

namespace gpuwitness::sim {

constexpr Pci kFaultyGpu{.bus = 7};

struct Fault {
  Incident incident;
  std::optional<Time> ended;  // without `incident.closed_by`, the agent has lost it
  std::optional<Time> first_scraped;
  std::optional<Time> last_scraped;

  bool is_repaired() const { return incident.closed_by == ClosedBy::kReboot; }
};

class Machine {
 public:
  Machine(std::string cluster, std::string uuid) : cluster_(std::move(cluster)), uuid_(std::move(uuid)) {}

  void open(int code, bool drill, Time now) {
    const auto is_same = [&](const Incident& one) { return one.code == code && one.drill == drill; };
    if (std::ranges::any_of(open_incidents(), is_same)) return;
    const bool is_fatal = code == 119 || code == 79;
    faults.push_back({{.id = fmt::format("{}", faults.size()),
                       .code = code,
                       .pci = kFaultyGpu,
                       .severity = is_fatal ? Health::kUnhealthy : Health::kDegraded,
                       .action = is_fatal ? Action::kReboot : Action::kNone,
                       .drill = drill,
                       .opened = now,
                       .scope = Scope::kGpu}});
  }

  // Closes every open fault, or only the first.
  void close(ClosedBy how, bool all, Time now) {
    for (Fault& fault : faults) {
      if (fault.ended) continue;
      fault.ended = fault.incident.closed = now;
      fault.incident.closed_by = fault.incident.drill ? ClosedBy::kDrillEnded : how;
      records.push_back(fault.incident);
      if (!all) return;
    }
  }

  void lose_ledger(Time now) {
    records.clear();
    for (Fault& fault : faults) fault.ended = fault.ended.value_or(now);
  }

  std::vector<Incident> open_incidents() const {
    std::vector<Incident> open;
    for (const Fault& fault : faults) {
      if (!fault.ended) open.push_back(fault.incident);
    }
    return open;
  }

  Health health() const {
    Health worst = Health::kHealthy;
    for (const Incident& incident : open_incidents()) worst = std::max(worst, incident.severity);
    return worst;
  }

  Report report(Time now) const {
    Report report{.node = "n", .at = now};
    report.gpus.push_back({.pci = kFaultyGpu});
    report.gpus[0].health = health();
    report.incidents = open_incidents();
    return report;
  }

  void scrape(Time now, std::vector<gateway::Sample>& samples) {
    const auto add = [&](const char* metric, double value, gateway::Labels labels = {}) {
      labels.insert({{"__name__", metric},
                     {"node", "n"},
                     {"cluster", cluster_},
                     {"instance", uuid_},
                     {"pci", kFaultyGpu.text()}});
      samples.push_back({std::move(labels), value});
    };
    add("gpuwitness_gpu_info", 1, {{"gpu", "7"}, {"uuid", uuid_}});
    add("gpuwitness_gpu_health", health() == Health::kUnhealthy ? 2 : static_cast<int>(health() == Health::kDegraded));
    add("", unix_time(now), {{gateway::kPartLabel, std::string(gateway::kSampledAt)}});
    for (Fault& fault : faults) {
      if (fault.ended) continue;
      fault.first_scraped = fault.first_scraped.value_or(now);
      fault.last_scraped = now;
      gateway::Labels labels = labels_of(fault.incident);
      add("gpuwitness_incident_opened", unix_time(fault.incident.opened), labels);
      labels.insert({{"severity", std::string(name(fault.incident.severity))},
                     {"action", std::string(name(fault.incident.action))}});
      add("gpuwitness_incident", 1, labels);
    }
    for (const Incident& record : records) {
      gateway::Labels labels = labels_of(record);
      labels["closed_by"] = name(*record.closed_by);
      add("gpuwitness_incident_closed", unix_time(*record.closed), labels);
    }
  }

  std::vector<Fault> faults;
  std::vector<Incident> records;  // the ledger's, oldest first

 private:
  static double unix_time(Time time) { return seconds(time.time_since_epoch()); }
  static gateway::Labels labels_of(const Incident& incident) {
    return {{"kind", "xid"}, {"code", std::to_string(*incident.code)}, {"drill", incident.drill ? "true" : "false"}};
  }

  std::string cluster_;
  std::string uuid_;
};

class LaggingStore {
 public:
  explicit LaggingStore(Duration lag) : lag_(lag) {}

  void add(Time at, std::vector<gateway::Sample> samples) { scrapes_.emplace_back(at, std::move(samples)); }
  Time visible_until(Time now) const { return now - lag_; }

  gateway::Facts look_up(const gateway::Lookup& lookup, Time now) const {
    gateway::Facts facts;
    const std::vector<gateway::Sample>* latest = nullptr;
    std::map<gateway::Labels, double> last;
    for (const auto& [at, samples] : scrapes_) {
      if (at > visible_until(now)) break;
      latest = &samples;
      if (!lookup.look_back || at < now - *lookup.look_back) continue;
      for (const gateway::Sample& sample : samples) last[sample.labels] = sample.value;
    }
    if (latest != nullptr) facts.current.samples = *latest;
    if (lookup.look_back) facts.history.emplace();
    for (const auto& [labels, value] : last) facts.history->samples.push_back({labels, value});
    return facts;
  }

 private:
  Duration lag_;
  std::deque<std::pair<Time, std::vector<gateway::Sample>>> scrapes_;
};

}  // namespace gpuwitness::sim
