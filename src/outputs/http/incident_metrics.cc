#include "outputs/http/incident_metrics.h"

#include <map>
#include <set>
#include <tuple>

#include "base/text.h"
#include "catalog/wording.h"
#include "outputs/http/labels.h"

namespace gpuwitness::http {
namespace {

constexpr Duration kClosedShownFor = 1h;
constexpr size_t kMaxAdviceBytes = 1000;  // Mimir takes labels of up to 2,048

// Two incidents can have the same labels, and a series must not appear twice.
void write_open(net::Exposition& out, const Report& report) {
  out.family("gpuwitness_incident", "gauge",
             "1 while open. Its labels can change: describe alerts with it, never raise them.");
  std::set<std::tuple<EventKey, std::optional<int>, std::string_view, Health, Action, bool>> distinct;
  for (const Incident& incident : report.incidents) {
    const EventKey key{incident.kind, incident.code, incident.pci};
    const bool is_new =
        distinct.emplace(key, incident.index, incident.uuid, incident.severity, incident.action, incident.drill).second;
    if (!is_new) continue;
    out.sample({{"pci", label(incident.pci)},
                {"gpu", label(incident.index)},
                {"uuid", incident.uuid},
                {"kind", name(incident.kind)},
                {"code", label(incident.code)},
                {"severity", name(incident.severity)},
                {"action", name(incident.action)},
                {"drill", incident.drill ? "true" : "false"}},
               1);
  }
}

// One series for each kind, code and address, as queries join on those. A real incident goes before a drill.
void write_opened(net::Exposition& out, const Report& report) {
  out.family("gpuwitness_incident_opened", "gauge", "When an open incident opened, in Unix seconds.");
  std::map<EventKey, const Incident*> earliest;
  for (const Incident& incident : report.incidents) {
    const Incident*& first = earliest[{incident.kind, incident.code, incident.pci}];
    if (first == nullptr || (first->drill && !incident.drill)) first = &incident;
  }
  for (const auto& [key, first] : earliest) {
    out.sample({{"pci", label(key.pci)},
                {"kind", name(key.kind)},
                {"code", label(key.code)},
                {first->drill ? "drill" : "", "true"}},
               seconds(first->opened.time_since_epoch()));
  }
}

// Of those that closed within the last hour, the latest for each set of labels.
std::vector<const Incident*> recently_closed(const outputs::View& view) {
  std::map<std::tuple<EventKey, ClosedBy, bool>, const Incident*> latest;
  for (const Incident& incident : *view.closed) {
    if (!incident.closed || !incident.closed_by || view.report->at - *incident.closed > kClosedShownFor) continue;
    latest[{{incident.kind, incident.code, incident.pci}, *incident.closed_by, incident.drill}] = &incident;
  }
  std::vector<const Incident*> incidents;
  incidents.reserve(latest.size());
  for (const auto& [labels, incident] : latest) incidents.push_back(incident);
  return incidents;
}

void write_closed(net::Exposition& out, const std::vector<const Incident*>& incidents) {
  out.family("gpuwitness_incident_closed", "gauge", "When an incident closed, in Unix seconds; kept for an hour.");
  for (const Incident* incident : incidents) {
    out.sample({{"pci", label(incident->pci)},
                {"kind", name(incident->kind)},
                {"code", label(incident->code)},
                {"closed_by", name(*incident->closed_by)},
                {incident->drill ? "drill" : "", "true"}},
               seconds(incident->closed->time_since_epoch()));
  }
}

// All that catalog::word() needs. The incident's id is among the arguments, so no two series are the same.
void write_reason(net::Exposition& out, const outputs::View& view, const Incident& incident) {
  if (incident.reason.empty()) return;
  const std::string& node = view.report->node;
  std::string labels = net::Exposition::prepare({{node.empty() ? "" : "node", node},
                                                 {"pci", label(incident.pci)},
                                                 {"gpu", label(incident.index)},
                                                 {"kind", name(incident.kind)},
                                                 {"code", label(incident.code)},
                                                 {"severity", name(incident.severity)},
                                                 {"action", name(incident.action)},
                                                 {"drill", incident.drill ? "true" : "false"},
                                                 {"reason", incident.reason}});
  for (const auto& [argument, value] : incident.arguments) {
    if (view.reader == outputs::Reader::kPublic && catalog::is_private_argument(argument)) continue;
    labels += "," + net::Exposition::prepare({{std::string(kArgumentLabelPrefix) + argument, value}});
  }
  if (!incident.uuid.empty()) labels += "," + net::Exposition::prepare({{"uuid", incident.uuid}});
  if (incident.closed) labels += "," + net::Exposition::prepare({{"opened", format_time(incident.opened)}});
  if (incident.closed_by == ClosedBy::kOperator)
    labels += "," + net::Exposition::prepare({{"by", incident.by}, {"note", incident.note}});
  if (const auto& ack = incident.ack) {
    labels += "," + net::Exposition::prepare({{"ack_by", ack->by},
                                              {"ack_note", ack->note},
                                              {"ack_at", format_time(ack->at)},
                                              {"ack_until", format_time(ack->until.value_or(ack->at))}});
  }
  out.sample(labels, {{incident.closed_by ? "closed_by" : "", name(incident.closed_by.value_or(ClosedBy()))}},
             seconds(incident.closed.value_or(incident.opened).time_since_epoch()));
}

// The work that was on the GPU when its incident opened. A fault often ends it.
void write_hit_workloads(net::Exposition& out, const Report& report) {
  out.family("gpuwitness_incident_workload", "gauge", "1 for each pod or job that an open incident has hit.");
  std::set<std::pair<std::string, std::string>> distinct;
  for (const Incident& incident : report.incidents) {
    for (const Workload& workload : incident.workloads) {
      const bool is_new = distinct.emplace(incident.id, workload.name()).second;
      if (!is_new) continue;
      out.sample({{"pci", label(incident.pci)},
                  {"kind", name(incident.kind)},
                  {"code", label(incident.code)},
                  {"incident", incident.id},
                  {"workload_namespace", workload.namespace_name},
                  {"workload_pod", workload.pod},
                  {"owner_kind", workload.owner_kind},
                  {"owner", workload.owner}},
                 1);
    }
  }
}

// The alert rules quote this, so that a pager without the gateway says what the agent says.
void write_advice(net::Exposition& out, const outputs::View& view) {
  out.family("gpuwitness_advice", "gauge",
             "As gpuwitness_gpu_health, or without pci as gpuwitness_node_health, with the worst incident in words.");
  const auto rank = [](const Incident* incident) {
    return std::tuple(incident->severity, !incident->drill, incident->action, incident->code.has_value());
  };
  std::map<std::optional<Pci>, const Incident*> worst;
  for (const Incident& incident : view.report->incidents) {
    const Incident*& kept = worst[incident.scope == Scope::kGpu ? incident.pci : std::nullopt];
    if (kept == nullptr || rank(&incident) > rank(kept)) kept = &incident;
  }
  for (const auto& [gpu, original] : worst) {
    Incident incident = *original;
    if (view.reader == outputs::Reader::kPublic) catalog::hide_private_words(incident);
    const std::string subject = incident.pci ? catalog::describe_subject(incident, catalog::Language()) + ", " : "";
    const std::string advice =
        fmt::format("{}{}: {}. {}", subject, title(incident.kind, incident.code), incident.summary, incident.remedy);
    out.sample({{gpu ? "pci" : "", label(gpu)},
                {incident.drill ? "drill" : "", "true"},
                {"advice", sanitize(advice, kMaxAdviceBytes)}},
               incident.severity == Health::kUnhealthy ? 2 : 1);
  }
}

}  // namespace

void write_incidents(net::Exposition& out, const outputs::View& view) {
  const Report& report = *view.report;
  const std::vector<const Incident*> closed = recently_closed(view);
  write_open(out, report);
  write_opened(out, report);
  write_closed(out, closed);
  write_hit_workloads(out, report);
  write_advice(out, view);

  out.family("gpuwitness_incident_reason", "gauge",
             "When an open incident opened, with its reason, a label arg_NAME for each of the reason's arguments, and "
             "any acknowledgement.");
  for (const Incident& incident : report.incidents) write_reason(out, view, incident);
  out.family("gpuwitness_incident_closed_reason", "gauge",
             "As gpuwitness_incident_closed, with the labels of gpuwitness_incident_reason, and opened.");
  for (const Incident* incident : closed) write_reason(out, view, *incident);
}

}  // namespace gpuwitness::http
