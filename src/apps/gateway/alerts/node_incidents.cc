#include "apps/gateway/alerts/node_incidents.h"

#include <algorithm>

#include "apps/gateway/prometheus/incident_series.h"
#include "model/event.h"

namespace gpuwitness::gateway {
namespace {

EventKey fault_of(const Incident& incident) { return {incident.kind, incident.code, incident.pci}; }

std::vector<Sample> copies_of(const std::vector<const Sample*>& samples) {
  std::vector<Sample> copies;
  copies.reserve(samples.size());
  for (const Sample* sample : samples) copies.push_back(*sample);
  return copies;
}

// One incident for each sample of a kind that this release knows. Its `last_seen` is the sample's value as a time.
std::vector<Incident> incidents_in(const Selection& node, std::string_view metric) {
  std::set<std::optional<Pci>> gpus;
  for (const std::string_view of_gpu : {"gpuwitness_gpu_info", "gpuwitness_gpu_health"}) {
    for (const Sample* sample : node.series(of_gpu)) gpus.insert(parse_pci(sample->label({"pci"})));
  }
  std::vector<Incident> incidents;
  for (const Sample* sample : node.series(metric)) {
    if (sample->labels.contains("kind") && !from_name<Kind>(sample->label({"kind"}))) continue;
    Incident& incident = incidents.emplace_back(incident_of(*sample, {.last_seen = from_unix(sample->value)}));
    incident.scope = incident.pci && gpus.contains(incident.pci) ? Scope::kGpu : Scope::kNode;
  }
  return incidents;
}

std::vector<Incident> incidents_about(const alerting::Subject& subject, const Selection& node,
                                      std::string_view metric) {
  std::vector<Incident> incidents = incidents_in(node, metric);
  std::erase_if(incidents, [&](const Incident& incident) { return !is_about(incident, subject); });
  return incidents;
}

// A restarted pod leaves each series twice. This keeps the one with the latest time.
template <class Identity>
void keep_distinct(std::vector<Incident>& incidents, Identity identity) {
  std::ranges::stable_sort(incidents, std::ranges::greater(), &Incident::last_seen);
  std::ranges::stable_sort(incidents, {}, identity);
  incidents.erase(std::ranges::unique(incidents, {}, identity).begin(), incidents.end());
}

// The latest time among the real incidents with this fault's kind, code and address.
std::optional<Time> latest_of(const Incident& fault, const std::vector<Incident>& incidents) {
  std::optional<Time> latest;
  for (const Incident& other : incidents) {
    if (!other.drill && fault_of(other) == fault_of(fault)) latest = std::max(latest, std::optional(other.last_seen));
  }
  return latest;
}

void add_hit_workloads(Incident& incident, const Selection& node) {
  for (const Sample* sample : node.series("gpuwitness_incident_workload")) {
    if (fault_of(incident_of(*sample)) == fault_of(incident)) incident.workloads.push_back(workload_of(*sample));
  }
}

// When the fault began. That is when its alert did, unless it was so short that all of `closes` came before the alert:
// then it is the latest opening of an incident, whose time is in `last_seen`.
Time start_of(const PastFault& fault, const std::vector<Incident>& closes, const std::vector<Incident>& openings) {
  const auto came_before = [&](const Incident& incident) { return incident.closed < fault.began; };
  if (!fault.follows_incident || openings.empty() || !std::ranges::all_of(closes, came_before)) return fault.began;
  return std::min(fault.began, std::ranges::max_element(openings, {}, &Incident::last_seen)->last_seen);
}

// Those of `closes` that speak for or against the end of this fault.
std::vector<Incident> records_of(const PastFault& fault, std::vector<Incident> closes,
                                 const std::vector<Incident>& openings) {
  std::erase_if(closes, [&](const Incident& incident) { return incident.closed < fault.began - kAlertLag; });
  const Time start = start_of(fault, closes, openings);
  const auto is_earlier = [&](const Incident& incident) { return incident.closed < start; };
  if (!std::ranges::all_of(closes, is_earlier)) {
    std::erase_if(closes, is_earlier);
    return closes;
  }
  // What closed just before may be an earlier fault, so it is never evidence of a repair. But if it was a drill, or
  // was closed on trust, it is a reason not to announce one.
  std::erase_if(closes, [](const Incident& incident) { return !incident.drill && !is_on_trust(incident.closed_by); });
  return closes;
}

}  // namespace

bool is_about(const Incident& incident, const alerting::Subject& subject) {
  return subject.is_node() ? incident.scope == Scope::kNode : subject.pci && incident.pci == subject.pci;
}

std::vector<Incident> open_incidents(const Selection& node) {
  std::vector<Incident> incidents = incidents_in(node, "gpuwitness_incident");
  keep_distinct(incidents, [](const Incident& i) { return std::tuple(fault_of(i), i.severity, i.action, i.drill); });
  const std::vector<Incident> openings = incidents_in(node, "gpuwitness_incident_opened");
  for (Incident& incident : incidents) {
    const auto opening = std::ranges::find(openings, fault_of(incident), fault_of);
    incident.opened = incident.last_seen = opening == openings.end() ? Time() : opening->last_seen;
    add_hit_workloads(incident, node);
  }
  incidents = with_reasons(incidents, copies_of(node.series("gpuwitness_incident_reason")));
  std::ranges::stable_sort(incidents, std::ranges::greater(), [](const Incident& incident) {
    return std::pair(incident.severity, incident.code.has_value());
  });
  return incidents;
}

alerting::Closings closings_of(const PastFault& fault, const Selection& history, const std::vector<Incident>& open) {
  std::vector<Incident> closes = incidents_about(fault.subject, history, "gpuwitness_incident_closed");
  keep_distinct(closes, [](const Incident& i) { return std::tuple(fault_of(i), i.closed_by, i.drill); });
  for (Incident& incident : closes) {
    incident.closed = incident.last_seen;
    incident.closed_by = incident.closed_by.value_or(ClosedBy::kOperator);
  }
  const std::vector<Incident> openings = incidents_about(fault.subject, history, "gpuwitness_incident_opened");

  std::vector<Incident> vanished = incidents_about(fault.subject, history, "gpuwitness_incident");
  vanished.insert(vanished.end(), fault.told.begin(), fault.told.end());
  std::erase_if(vanished, [&](const Incident& incident) {
    const auto closed = latest_of(incident, closes);
    const bool has_record = closed && closed >= latest_of(incident, openings);
    return incident.drill || has_record || latest_of(incident, open).has_value();
  });
  keep_distinct(vanished, fault_of);

  alerting::Closings closings{.recorded = records_of(fault, closes, openings), .unrecorded = std::move(vanished)};
  // A later release's fault is among neither, and may have been closed on trust.
  closings.has_gap = std::ranges::any_of(history.series("gpuwitness_incident"), [&](const Sample* sample) {
    return !from_name<Kind>(sample->label({"kind"})) && parse_pci(sample->label({"pci"})) == fault.subject.pci;
  });
  add_latest_reasons(closings.recorded, copies_of(history.series("gpuwitness_incident_closed_reason")));
  add_latest_reasons(closings.unrecorded, copies_of(history.series("gpuwitness_incident_reason")));
  for (auto* incidents : {&closings.recorded, &closings.unrecorded}) {
    for (Incident& incident : *incidents) {
      incident.index = incident.index ? incident.index : fault.subject.index;
      incident.opened = incident.last_seen = fault.began;
    }
  }
  return closings;
}

}  // namespace gpuwitness::gateway
