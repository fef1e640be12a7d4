#include "apps/gateway/lookup.h"

#include <algorithm>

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

Incident incident_of(const Sample& sample, const Alert& alert) {
  return {.kind = from_name<Kind>(sample.label({"kind"})).value_or(Kind::kXid),
          .code = parse_integer<int>(sample.label({"code"})),
          .index = sample.labels.contains("gpu") ? parse_integer<int>(sample.label({"gpu"})) : alert.subject.index,
          .pci = parse_pci(sample.label({"pci"})),
          .uuid = sample.label({"uuid"}),
          .severity = from_name<Health>(sample.label({"severity"})).value_or(alert.severity),
          .action = from_name<Action>(sample.label({"action"})).value_or(Action::kNone),
          .drill = sample.label({"drill"}) == "true",
          .opened = alert.starts,
          .last_seen = alert.starts};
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
      if (from_name<Kind>(sample.label({"kind"}))) incidents.push_back(incident_of(sample, alert));
    }
  }
  // Another source's Xid is real whatever the agent knows, and whatever is being rehearsed.
  if (alert.xid && std::ranges::count(incidents, alert.xid, &Incident::code) == 0) {
    std::erase_if(incidents, [](const Incident& one) { return one.drill; });
    Incident incident = incident_of({}, alert);
    incident.code = alert.xid;
    incident.pci = alert.subject.pci;
    incident.action = catalog::classify({.code = alert.xid}).action;
    incidents.push_back(std::move(incident));
  }
  std::ranges::stable_sort(incidents, std::ranges::greater(),
                           [](const Incident& one) { return std::pair(one.severity, one.code.has_value()); });
  return incidents;
}

std::optional<Time> opened_at(Prometheus& prometheus, const Alert& alert) {
  if (!has_agent_labels(alert) || alert.name == kSilentAlert) return std::nullopt;
  const auto samples = prometheus.query_details(
      fmt::format("min({})", of_subject("gpuwitness_incident_opened" + selector(alert), alert)));
  return samples.empty() ? std::nullopt : std::optional(from_unix(samples[0].value));
}

Result<std::vector<Incident>> closed_incidents(Prometheus& prometheus, const Alert& alert, Time since, Time now) {
  std::vector<Incident> incidents;
  if (!has_agent_labels(alert)) return incidents;
  const auto latest = [&](std::string_view metric) { return highest_since(metric, alert, since, now); };
  const auto closes = prometheus.query(
      fmt::format("max by (pci, kind, code, closed_by, drill) ({})", latest("gpuwitness_incident_closed")));
  if (!closes) return propagate(closes);
  for (const Sample& sample : *closes) {
    Incident incident = incident_of(sample, alert);
    incident.closed = from_unix(sample.value);
    // Evidence that this release does not know is not taken for a repair.
    incident.closed_by = from_name<ClosedBy>(sample.label({"closed_by"})).value_or(ClosedBy::kOperator);
    if (incident.closed >= since - kAlertLag && from_name<Kind>(sample.label({"kind"})))
      incidents.push_back(std::move(incident));
  }
  const auto is_earlier = [&](const Incident& one) { return one.closed < since; };
  // A short fault can be over before its alert starts. Its close then follows the latest opening.
  if (!incidents.empty() && is_about_health(alert) && std::ranges::all_of(incidents, is_earlier)) {
    const auto openings = prometheus.query(fmt::format("max({})", latest("gpuwitness_incident_opened")));
    if (!openings) return propagate(openings);
    for (const Sample& opened : *openings) since = std::min(since, from_unix(opened.value));
  }
  if (!std::ranges::all_of(incidents, is_earlier)) std::erase_if(incidents, is_earlier);
  // An earlier close may be of an earlier fault. That is reason to doubt a repair, and never evidence of one.
  std::erase_if(incidents,
                [&](const Incident& one) { return is_earlier(one) && !one.drill && !is_on_trust(one.closed_by); });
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
  for (const Sample& sample : *samples) incidents.push_back(incident_of(sample, alert));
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
    const std::string series = (alert.name == kSilentAlert ? "gpuwitness_paused"
                                : alert.subject.pci        ? "gpuwitness_gpu_health"
                                                           : "gpuwitness_node_health") +
                               selector(alert);
    // A restarted pod leaves two series for a while. One query gives the newest sample of each value.
    std::vector<std::string> parts;
    for (const int level : {0, 1, 2}) {
      parts.push_back(
          fmt::format(R"(label_replace(max(timestamp({0}) and {0} == {1}), "level", "{1}", "", ""))", series, level));
    }
    const auto answer = prometheus.query(join(parts, " or "));
    if (!answer) return {Health::kUnknown};
    const std::vector<Sample>& samples = *answer;
    const auto newest = std::ranges::max_element(
        samples, {}, [](const Sample& one) { return std::pair(one.value, one.label({"level"})); });
    if (newest != samples.end() && from_unix(newest->value) >= since) {
      const std::string level = newest->label({"level"});
      return {level == "0" || alert.name == kSilentAlert ? Health::kHealthy
              : level == "1"                             ? Health::kDegraded
                                                         : Health::kUnhealthy};
    }
  }
  return readings_move_again(prometheus, alert) ? Finding{Health::kHealthy, true} : Finding{};
}

}  // namespace gpuwitness::gateway
