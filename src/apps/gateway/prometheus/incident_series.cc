#include "apps/gateway/prometheus/incident_series.h"

#include <map>

#include "base/text.h"
#include "catalog/wording.h"
#include "outputs/http/incident_metrics.h"

namespace gpuwitness::gateway {
namespace {

bool is_same_fault(const Incident& a, const Incident& b) {
  return a.kind == b.kind && a.code == b.code && a.pci == b.pci && a.drill == b.drill && a.closed_by == b.closed_by;
}

bool has_known_kind(const Sample& sample) { return from_name<Kind>(sample.label({"kind"})).has_value(); }

}  // namespace

std::optional<Time> time_in(const Sample& sample, const char* label) {
  const std::string value = sample.label({label});
  std::string_view text = value;
  return consume_time(text);
}

Incident incident_of(const Sample& sample, Incident defaults) {
  Incident incident = std::move(defaults);
  incident.kind = from_name<Kind>(sample.label({"kind"})).value_or(incident.kind);
  incident.code = parse_integer<int>(sample.label({"code"}));
  incident.pci = parse_pci(sample.label({"pci"}));
  incident.severity = from_name<Health>(sample.label({"severity"})).value_or(incident.severity);
  incident.action = from_name<Action>(sample.label({"action"})).value_or(incident.action);
  incident.drill = sample.label({"drill"}) == "true";
  incident.reason = sample.label({"reason"});
  incident.by = sample.label({"by"});
  incident.note = sample.label({"note"});
  if (const auto at = time_in(sample, "ack_at"))
    incident.ack = {sample.label({"ack_by"}), sample.label({"ack_note"}), *at, time_in(sample, "ack_until")};
  for (const auto& [label, value] : sample.labels) {
    if (label == "gpu") incident.index = parse_integer<int>(value);
    if (label == "uuid") incident.uuid = value;
    // Evidence that this release does not know is not taken for a repair.
    if (label == "closed_by") incident.closed_by = from_name<ClosedBy>(value).value_or(ClosedBy::kOperator);
    if (label.starts_with(http::kArgumentLabelPrefix))
      incident.arguments[label.substr(http::kArgumentLabelPrefix.size())] = value;
  }
  return incident;
}

alerting::Subject subject_of(const Sample& sample) {
  return {parse_pci(sample.label({"pci", "pci_bus_id"})), parse_integer<int>(sample.label({"gpu"})),
          sample.label({"uuid", "UUID"})};
}

Hold hold_of(const Sample& sample) {
  const alerting::Subject gpu = subject_of(sample);
  return {{sample.label({"by"}), sample.label({"note"}), from_unix(sample.value), time_in(sample, "until")},
          sample.label({"hold"}),
          gpu.pci.value_or(Pci()),
          gpu.index,
          gpu.uuid};
}

Workload workload_of(const Sample& sample) {
  return {.namespace_name = sample.label({"workload_namespace"}),
          .pod = sample.label({"workload_pod"}),
          .owner_kind = sample.label({"owner_kind"}),
          .owner = sample.label({"owner"})};
}

std::vector<Incident> with_reasons(const std::vector<Incident>& incidents, const std::vector<Sample>& reasons) {
  std::vector<Incident> result;
  for (const Incident& incident : incidents) {
    // A restarted pod leaves each series twice for a while, so they are told apart by the incident's id.
    std::map<std::string, Incident> by_id;
    for (const Sample& sample : reasons) {
      Incident described = incident_of(sample, incident);
      const bool fits = has_known_kind(sample) && is_same_fault(described, incident) &&
                        described.severity == incident.severity && described.action == incident.action;
      if (fits) by_id[described.arguments[catalog::argument::kIncident]] = described;
    }
    if (by_id.empty()) result.push_back(incident);
    for (auto& [id, described] : by_id) result.push_back(std::move(described));
  }
  return result;
}

void add_latest_reasons(std::vector<Incident>& incidents, const std::vector<Sample>& reasons) {
  for (Incident& incident : incidents) {
    double latest = 0;
    for (const Sample& sample : reasons) {
      Incident described = incident_of(sample);
      if (!has_known_kind(sample) || !is_same_fault(described, incident) || sample.value <= latest) continue;
      latest = sample.value;
      incident.reason = std::move(described.reason);
      incident.arguments = std::move(described.arguments);
      incident.by = std::move(described.by);
      incident.note = std::move(described.note);
      incident.ack = std::move(described.ack);
    }
  }
}

}  // namespace gpuwitness::gateway
