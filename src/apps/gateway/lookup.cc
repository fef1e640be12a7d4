#include "apps/gateway/lookup.h"

#include <algorithm>

#include "apps/gateway/incident_series.h"
#include "base/text.h"
#include "catalog/catalog.h"

namespace gpuwitness::gateway {
namespace {

// An alert starts a scrape and an evaluation after its incident, which may have closed by then.
constexpr Duration kAlertLag = 2min;

std::string selector(const Alert& alert, std::string_view more_labels = "") {
  const auto& pci = alert.subject.pci;
  return fmt::format("{{node={}{}{}}}", string_literal(alert.node), pci ? ",pci=" + string_literal(pci->text()) : "",
                     more_labels);
}

// An agent's series about the subject. The node's are those that no GPU's health shows.
std::string of_subject(const std::string& series, const Alert& alert) {
  if (alert.subject.pci) return series;
  return fmt::format("({} unless on (node, pci) last_over_time(gpuwitness_gpu_info{}[1h]))", series, selector(alert));
}

// The agent shows a close for an hour, and the gateway may have been away for longer.
std::string highest_since(std::string_view metric, const Alert& alert, Time since, Time now,
                          std::string_view more_labels = "") {
  const auto window = std::clamp<Duration>(now - since, 0ms, 24h * 7) / 1s + kAlertLag / 1s;
  return of_subject(fmt::format("max_over_time({}{}[{}s])", metric, selector(alert, more_labels), window), alert);
}

bool has_agent_labels(const Alert& alert) { return alert.subject.pci || alert.subject.is_node(); }

// What a sample does not say is taken from the alert.
Incident incident_of_alert(const Sample& sample, const Alert& alert) {
  return incident_of(
      sample,
      {.index = alert.subject.index, .severity = alert.severity, .opened = alert.starts, .last_seen = alert.starts});
}

// The labels of gpuwitness_incident_reason only add detail, so nothing is lost if this query fails.
void add_past_reasons(Prometheus& prometheus, std::vector<Incident>& incidents, const std::string& promql) {
  if (!incidents.empty()) add_latest_reasons(incidents, prometheus.query_details(promql));
}

// The incidents of the alert's subject that closed at `from` or later.
Result<std::vector<Incident>> closes_from(Prometheus& prometheus, const Alert& alert, Time from, Time now) {
  const auto samples =
      prometheus.query(fmt::format("max by (pci, kind, code, closed_by, drill) ({})",
                                   highest_since("gpuwitness_incident_closed", alert, from + kAlertLag, now)));
  if (!samples) return propagate(samples);
  std::vector<Incident> incidents;
  for (const Sample& sample : *samples) {
    Incident incident = incident_of_alert(sample, alert);
    incident.closed = from_unix(sample.value);
    incident.closed_by = incident.closed_by.value_or(ClosedBy::kOperator);
    if (incident.closed >= from && from_name<Kind>(sample.label({"kind"}))) incidents.push_back(std::move(incident));
  }
  return incidents;
}

// When the fault behind an alert began. That is when the alert did, unless the fault was so short that all of `closes`
// came before the alert: then it is the latest opening of an incident.
Result<Time> start_of_fault(Prometheus& prometheus, const Alert& alert, const std::vector<Incident>& closes,
                            Time alert_began, Time now) {
  const auto came_before = [&](const Incident& incident) { return incident.closed < alert_began; };
  if (closes.empty() || !is_about_health(alert) || !std::ranges::all_of(closes, came_before)) return alert_began;
  const auto latest_opening =
      prometheus.query(fmt::format("max({})", highest_since("gpuwitness_incident_opened", alert, alert_began, now)));
  if (!latest_opening) return propagate(latest_opening);
  return latest_opening->empty() ? alert_began : std::min(alert_began, from_unix(latest_opening->front().value));
}

// The health that the newest sample of `series` shows, if it was taken at `since` or later. A restarted pod leaves two
// series for a while, so the query gives the time of the newest sample for each of the values 0, 1 and 2.
Result<Health> newest_health(Prometheus& prometheus, const std::string& series, Time since) {
  std::vector<std::string> parts;
  for (const int level : {0, 1, 2}) {
    parts.push_back(
        fmt::format(R"(label_replace(max(timestamp({0}) and {0} == {1}), "level", "{1}", "", ""))", series, level));
  }
  const auto samples = prometheus.query(join(parts, " or "));
  if (!samples) return propagate(samples);
  const auto newest = std::ranges::max_element(
      *samples, {}, [](const Sample& sample) { return std::pair(sample.value, sample.label({"level"})); });
  if (newest == samples->end() || from_unix(newest->value) < since) return Health::kUnknown;
  const std::string level = newest->label({"level"});
  if (level == "0") return Health::kHealthy;
  return level == "1" ? Health::kDegraded : Health::kUnhealthy;
}

// The series that says how the alert's subject is. Every running agent has gpuwitness_paused.
std::string_view health_metric_of(const Alert& alert) {
  if (alert.name == kSilentAlert) return "gpuwitness_paused";
  return alert.subject.pci ? "gpuwitness_gpu_health" : "gpuwitness_node_health";
}

// dcgm-exporter's series of the alert's GPU.
std::string in_dcgm(std::string_view metric, const Alert& alert, std::string_view around) {
  // An index passes to a neighbour when the GPU disappears.
  const std::string gpu = !alert.subject.uuid.empty() ? ",UUID=" + string_literal(alert.subject.uuid)
                                                      : fmt::format(",gpu=\"{}\"", alert.subject.index.value_or(0));
  std::vector<std::string> spellings;
  for (const std::string_view host : {"Hostname", "hostname"}) {
    spellings.push_back(
        fmt::format(fmt::runtime(around), fmt::format("{}{{{}={}{}}}", metric, host, string_literal(alert.node), gpu)));
  }
  return fmt::format("max by (gpu) ({})", join(spellings, " or "));
}

// Only our own rules over dcgm-exporter are about its readings. That they move says nothing of an Xid.
bool readings_move_again(Prometheus& prometheus, const Alert& alert) {
  if (!alert.name.starts_with("GpuTelemetry") || !alert.subject.index) return false;
  return !prometheus
              .query_details(fmt::format(
                  "{} > 0 and {} and {}", in_dcgm("DCGM_FI_DEV_POWER_USAGE", alert, "changes({}[2m])"),
                  in_dcgm("DCGM_FI_DEV_POWER_USAGE", alert, "{}"), in_dcgm("DCGM_FI_DEV_GPU_TEMP", alert, "{}")))
              .empty();
}

}  // namespace

bool is_about_health(const Alert& alert) {
  constexpr std::string_view kRules[] = {"GpuUnhealthy", "GpuDegraded", "GpuNodeUnhealthy", "GpuNodeDegraded"};
  return std::ranges::count(kRules, alert.name) > 0;
}

void identify(Prometheus& prometheus, Alert& alert) {
  alerting::Subject& subject = alert.subject;
  if (subject.is_node()) return;
  std::string labels = selector(alert);
  if (!subject.uuid.empty()) labels = fmt::format("{{uuid={}}}", string_literal(subject.uuid));
  if (subject.uuid.empty() && !subject.pci)
    labels = fmt::format("{{node={},gpu=\"{}\"}}", string_literal(alert.node), subject.index.value_or(0));
  for (const std::string_view form : {"gpuwitness_gpu_info{}", "last_over_time(gpuwitness_gpu_info{}[1h])"}) {
    for (const Sample& sample : prometheus.query_details(fmt::format(fmt::runtime(form), labels))) {
      alert.node = sample.label({"node"});
      subject = {parse_pci(sample.label({"pci"})), parse_integer<int>(sample.label({"gpu"})), sample.label({"uuid"})};
      return;
    }
  }
}

std::vector<Incident> open_incidents(Prometheus& prometheus, const Alert& alert) {
  std::vector<Incident> incidents;
  if (alert.name == kSilentAlert) return incidents;
  if (has_agent_labels(alert)) {
    const std::string series = of_subject("gpuwitness_incident" + selector(alert), alert);
    for (const Sample& sample : prometheus.query_details(
             fmt::format("max by (pci, gpu, uuid, kind, code, severity, action, drill) ({})", series))) {
      if (from_name<Kind>(sample.label({"kind"}))) incidents.push_back(incident_of_alert(sample, alert));
    }
  }
  if (!incidents.empty())
    incidents = with_reasons(incidents, prometheus.query_details("gpuwitness_incident_reason" + selector(alert)));
  // Another source's Xid is real whatever the agent knows, and whatever is being rehearsed.
  if (alert.xid && std::ranges::count(incidents, alert.xid, &Incident::code) == 0) {
    std::erase_if(incidents, [](const Incident& incident) { return incident.drill; });
    Incident incident = incident_of_alert({}, alert);
    incident.code = alert.xid;
    incident.pci = alert.subject.pci;
    incident.action = catalog::classify({.code = alert.xid}).action;
    incidents.push_back(std::move(incident));
  }
  std::ranges::stable_sort(incidents, std::ranges::greater(), [](const Incident& incident) {
    return std::pair(incident.severity, incident.code.has_value());
  });
  return incidents;
}

std::optional<Time> opened_at(Prometheus& prometheus, const Alert& alert) {
  if (!has_agent_labels(alert) || alert.name == kSilentAlert) return std::nullopt;
  const auto samples = prometheus.query_details(
      fmt::format("min({})", of_subject("gpuwitness_incident_opened" + selector(alert), alert)));
  return samples.empty() ? std::nullopt : std::optional(from_unix(samples[0].value));
}

Result<std::vector<Incident>> closed_incidents(Prometheus& prometheus, const Alert& alert, Time since, Time now) {
  if (!has_agent_labels(alert)) return std::vector<Incident>();
  const auto closes = closes_from(prometheus, alert, since - kAlertLag, now);
  if (!closes) return propagate(closes);
  const auto fault_began = start_of_fault(prometheus, alert, *closes, since, now);
  if (!fault_began) return propagate(fault_began);

  std::vector<Incident> incidents;
  std::ranges::copy_if(*closes, std::back_inserter(incidents),
                       [&](const Incident& incident) { return incident.closed >= *fault_began; });
  if (incidents.empty()) {
    // What closed just before may be an earlier fault, so it is never evidence of a repair. But if it was a drill, or
    // was closed on trust, it is a reason not to announce one.
    std::ranges::copy_if(*closes, std::back_inserter(incidents),
                         [](const Incident& incident) { return incident.drill || is_on_trust(incident.closed_by); });
  }
  add_past_reasons(prometheus, incidents, highest_since("gpuwitness_incident_closed_reason", alert, *fault_began, now));
  return incidents;
}

Result<std::vector<Incident>> vanished_incidents(Prometheus& prometheus, const Alert& alert, Time since, Time now,
                                                 Health health) {
  const auto real = [&](std::string_view metric) {
    return fmt::format("max by (pci, kind, code) ({})", highest_since(metric, alert, since, now, R"(,drill!="true")"));
  };
  std::vector<Incident> incidents;
  if (!has_agent_labels(alert)) return incidents;
  std::string promql = fmt::format("{0} unless ({1} unless {1} < {2})", real("gpuwitness_incident"),
                                   real("gpuwitness_incident_closed"), real("gpuwitness_incident_opened"));
  // A healthy subject has none open, whatever the series of a restarted pod still say.
  if (health != Health::kHealthy) promql += " unless on (pci, kind, code) gpuwitness_incident" + selector(alert);
  const auto samples = prometheus.query(promql);
  if (!samples) return propagate(samples);
  for (const Sample& sample : *samples) incidents.push_back(incident_of_alert(sample, alert));
  add_past_reasons(prometheus, incidents, highest_since("gpuwitness_incident_reason", alert, since, now));
  return incidents;
}

bool is_replay(Prometheus& prometheus, const std::string& node) {
  return !prometheus.query_details(fmt::format("gpuwitness_replay{{node={}}} == 1", string_literal(node))).empty();
}

Result<bool> has_unhealthy_gpu(Prometheus& prometheus, const std::string& node) {
  return prometheus.query(fmt::format("gpuwitness_gpu_health{{node={}}} == 2", string_literal(node)))
      .map([](const std::vector<Sample>& gpus) { return !gpus.empty(); });
}

Finding look_at(Prometheus& prometheus, const Alert& alert, Time since) {
  if (has_agent_labels(alert)) {
    const auto health = newest_health(prometheus, std::string(health_metric_of(alert)) + selector(alert), since);
    if (!health) return {Health::kUnknown};
    // An agent that was silent is well once it has any sample.
    if (*health != Health::kUnknown) return {alert.name == kSilentAlert ? Health::kHealthy : *health};
  }
  return readings_move_again(prometheus, alert) ? Finding{Health::kHealthy, true} : Finding{};
}

}  // namespace gpuwitness::gateway
