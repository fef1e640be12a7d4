#include "apps/gateway/alerts/alert.h"

#include <algorithm>

#include "base/json_codec.h"
#include "base/text.h"

namespace gpuwitness::gateway {
namespace {

// Any field may be absent, null or of another type.
const Json& member(const Json& object, const char* key) {
  static const Json kNothing;
  return object.is_object() && object.contains(key) ? object.at(key) : kNothing;
}

std::string text_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_number() ? dump_json(value) : "";
}

Labels labels_of(const Json& object) {
  Labels labels;
  if (!object.is_object()) return labels;
  for (const auto& [key, value] : object.items()) labels[key] = text_of(value);
  return labels;
}

std::string first_of(const Labels& labels, std::initializer_list<const char*> keys, size_t limit = 253) {
  for (const char* key : keys) {
    if (const auto found = labels.find(key); found != labels.end() && !found->second.empty())
      return sanitize(found->second, limit);
  }
  return "";
}

// Such an alert always fires, to show that alerting works.
bool is_heartbeat(const Labels& labels) {
  const std::string name = first_of(labels, {"alertname"});
  const bool is_known = name == "Watchdog" || name == "DeadMansSwitch" || name == "InfoInhibitor";
  return is_known || (lower(first_of(labels, {"severity"})) == "none" && !name.starts_with("Gpu"));
}

std::string fingerprint_of(const Labels& labels) {
  std::string text;
  for (const auto& [label, value] : labels) text += fmt::format("{}={}\n", label, value);
  return alerting::make_alert_id(text);
}

std::string subject_key(const alerting::Subject& subject) {
  if (subject.pci) return subject.pci->text();
  if (!subject.uuid.empty()) return subject.uuid;
  return subject.index ? std::to_string(*subject.index) : "node";
}

// It understands our own labels, dcgm-exporter's under either spelling, and gpud's.
Alert make_alert(const Labels& labels, const Labels& annotations, const ClusterLabels& cluster_labels) {
  Alert alert{.name = first_of(labels, {"alertname", "rulename"}, 100),
              .node = first_of(labels, {"node", "Hostname", "hostname", "ident"}),
              .subject = {parse_pci(first_of(labels, {"pci", "pci_bus_id"})),
                          parse_integer<int>(first_of(labels, {"gpu"})), first_of(labels, {"uuid", "UUID"}, 100)},
              .xid = parse_integer<int>(first_of(labels, {"xid", "err_code"})),
              .summary = first_of(annotations, {"summary", "description"}, 600),
              .cluster = cluster_labels.of(labels),
              .drill = first_of(labels, {"drill"}) == "true",
              .fingerprint = fingerprint_of(labels)};
  if (alert.node.empty()) {
    const std::string instance = first_of(labels, {"instance"});
    alert.node = instance.substr(0, instance.rfind(':'));
  }
  // An alert that names only a GPU's UUID is traced to its node later.
  if (alert.node.empty() && !alert.subject.is_node()) alert.node = "unknown node";
  if (alert.name.empty()) alert.name = "alert";
  if (alert.xid <= 0) alert.xid.reset();
  const std::string severity = lower(first_of(labels, {"severity"}));
  const bool is_mild_by_default = basis_of(alert) == Basis::kNotHealth && severity != "critical";
  if (severity == "warning" || severity == "info" || alert.name.ends_with("Degraded") || is_mild_by_default)
    alert.severity = Health::kDegraded;
  return alert;
}

// A start in year 1, or in the future, is no start.
Time plausible(std::optional<Time> start, Time now) { return start && *start > Time() ? std::min(*start, now) : now; }

// An event has its labels as a map, as a list of KEY=VALUE, or both.
Labels nightingale_labels(const Json& event) {
  Labels labels = labels_of(member(event, "tags_map"));
  for (const Json& tag : member(event, "tags"))
    labels.try_emplace(std::string(before(text_of(tag), "=")), after(text_of(tag), "="));
  labels.try_emplace("alertname", text_of(member(event, "rule_name")));
  labels.try_emplace("ident", text_of(member(event, "target_ident")));
  return labels;
}

Alert nightingale_alert(const Json& event, const ClusterLabels& cluster_labels, Time now) {
  const Labels labels = nightingale_labels(event);
  Labels annotations = labels_of(member(event, "annotations"));
  annotations.try_emplace("description", text_of(member(event, "rule_note")));
  Alert alert = make_alert(labels, annotations, cluster_labels);
  // Nightingale's own level, of which 1 is the worst, counts only where the alert itself does not say.
  const bool has_mild_level = parse_integer<int>(text_of(member(event, "severity"))) > 1;
  const bool states_severity = labels.contains("severity") || alert.xid || alert.name.ends_with("Unhealthy");
  if (has_mild_level && !states_severity) alert.severity = Health::kDegraded;
  alert.firing = member(event, "is_recovered") != true;
  const auto start = parse_integer<uint32_t>(text_of(member(event, "first_trigger_time")));
  alert.starts = plausible(Time(std::chrono::seconds(start.value_or(0))), now);
  return alert;
}

}  // namespace

Basis basis_of(const Alert& alert) {
  // By the start of their names. All but the last are ours.
  constexpr std::pair<std::string_view, Basis> kRules[] = {
      {"GpuAgentSilent", Basis::kAgentSilence}, {"GpuTelemetry", Basis::kDcgmReadings},
      {"GpuVanished", Basis::kDcgmReadings},    {"GpuXidFatal", Basis::kDcgmFault},
      {"GpuRemapFailed", Basis::kDcgmFault},    {"GpuRemediation", Basis::kNotHealth},
      {"GpuPluginDown", Basis::kNotHealth},     {"GpuNodeNameShared", Basis::kNotHealth},
      {"GpuGateway", Basis::kNotHealth},        {"GpuOutbox", Basis::kNotHealth},
      {"Datasource", Basis::kNotHealth},  // Grafana's DatasourceNoData and DatasourceError
  };
  constexpr std::string_view kHealthRules[] = {"GpuUnhealthy", "GpuDegraded", "GpuNodeUnhealthy", "GpuNodeDegraded"};
  if (alert.node.empty()) return Basis::kNotHealth;
  if (std::ranges::count(kHealthRules, alert.name) > 0) return Basis::kAgentHealth;
  for (const auto& [start, basis] : kRules) {
    if (alert.name.starts_with(start)) return basis;
  }
  return Basis::kForeign;
}

// The rules that read one health series share a key, so that unhealthy can become "still degraded". Any other rule has
// its own, as the agent's health may know nothing of what that rule is about. Stored alerts are found by this text.
std::string key_of(const Alert& alert, const Delivery& delivery) {
  std::string key = fmt::format("{}/{}/{}", alert.node, subject_key(alert.subject),
                                basis_of(alert) == Basis::kAgentHealth ? "health" : alert.name);
  for (const auto& [label, value] : alert.cluster) key += fmt::format("/{}={}", label, value);
  return delivery.channels.empty() ? key : key + "?to=" + join(delivery.channels, ",");
}

Result<Delivery> parse_alertmanager(std::string_view body, const ClusterLabels& cluster_labels, Time now) {
  const auto json = parse_json(body);
  if (!json) return propagate(json);
  if (!member(*json, "alerts").is_array()) return fail("this is no Alertmanager webhook: it has no list \"alerts\"");
  const std::string reason = text_of(member(*json, "notification_reason"));
  Delivery delivery{.sender = alerting::make_alert_id(text_of(member(*json, "externalURL"))),
                    .announces_change = !reason.empty() && !reason.starts_with("repeat")};
  for (const Json& item : member(*json, "alerts")) {
    if (!member(item, "labels").is_object()) return fail("an alert has no \"labels\"");
    const Labels labels = labels_of(member(item, "labels"));
    if (is_heartbeat(labels)) continue;
    Alert alert = make_alert(labels, labels_of(member(item, "annotations")), cluster_labels);
    alert.firing = text_of(member(item, "status")) != "resolved";
    const std::string starts = text_of(member(item, "startsAt"));
    std::string_view rest = starts;
    alert.starts = plausible(consume_time(rest), now);
    delivery.alerts.push_back(std::move(alert));
  }
  return delivery;
}

Result<Delivery> parse_nightingale(std::string_view body, const ClusterLabels& cluster_labels, Time now) {
  const auto json = parse_json(body);
  if (!json) return propagate(json);
  Delivery delivery;
  for (const Json& item : json->is_array() ? *json : Json::array({*json})) {
    if (!member(item, "is_recovered").is_boolean() && !member(item, "rule_name").is_string()) {
      return fail("this is no Nightingale event: it has neither \"is_recovered\" nor \"rule_name\"");
    }
    if (!is_heartbeat(nightingale_labels(item)))
      delivery.alerts.push_back(nightingale_alert(item, cluster_labels, now));
  }
  return delivery;
}

}  // namespace gpuwitness::gateway
