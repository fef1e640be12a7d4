#include "apps/gateway/fleet/dcgm_nodes.h"

#include <algorithm>
#include <set>

#include "apps/gateway/prometheus/promql.h"
#include "base/text.h"
#include "catalog/catalog.h"

namespace gpuwitness::gateway {
namespace {

// What the rules have found, and with `reads_exporter`, for a site without them, what the exporter shows now.
std::string dcgm_faults_query(bool reads_exporter) {
  std::vector<std::string> parts = {
      named_part("DCGM_held", "gpuwitness:dcgm_fault:last_seen > 0"),
      named_part("DCGM_alert", R"(ALERTS{alertname=~"GpuTelemetry.*",alertstate="firing"})")};
  if (reads_exporter) {
    parts.push_back(named_part("DCGM_xid", R"(DCGM_FI_DEV_XID_ERRORS{drill!="true"} > 0)"));
    parts.push_back(named_part("DCGM_remap", "DCGM_FI_DEV_ROW_REMAP_FAILURE > 0"));
  }
  return join(parts, " or ");
}

FleetBuilder::Key host_of(const Sample& sample, const Prometheus& prometheus) {
  return {sample.node(), prometheus.cluster_labels.of(sample.labels)};
}

// The labels that an agent would give the fault. Nothing for an Xid that is not fatal.
std::optional<Labels> as_incident(const Sample& sample) {
  const std::string part = sample.metric();
  const std::string fault = sample.label({"fault"});
  if (part == "DCGM_xid" || fault == "xid") {
    const int code = parse_integer<int>(sample.label({"xid"})).value_or(static_cast<int>(std::min(sample.value, 1e6)));
    const catalog::Judgement judgement = catalog::classify({.code = code});
    if (part == "DCGM_xid" && judgement.event_class != EventClass::kFatal) return std::nullopt;
    return Labels{{"kind", "xid"}, {"code", std::to_string(code)}, {"action", std::string(name(judgement.action))}};
  }
  if (part == "DCGM_remap" || fault == "remap")
    return Labels{{"kind", "gpu_memory"}, {"reason", "row_remap_failed"}, {"action", "inspect_hardware"}};
  if (fault == "vanished") return Labels{{"kind", "missing"}, {"action", "reboot"}};
  const bool is_frozen = sample.label({"alertname"}) == "GpuTelemetryFrozen";
  return Labels{{"kind", is_frozen ? "frozen" : "telemetry_partial"}, {"action", "reboot"}};
}

// Older exporters give no address, so a GPU is known by its UUID.
FleetGpu& dcgm_gpu_of(FleetNode& node, const Sample& sample) {
  const std::string uuid = sample.label({"UUID"});
  const auto index = parse_integer<int>(sample.label({"gpu"}));
  const auto found = std::ranges::find_if(
      node.gpus, [&](const FleetGpu& gpu) { return uuid.empty() ? gpu.index == index : gpu.uuid == uuid; });
  if (found != node.gpus.end()) return *found;
  const auto pci = parse_pci(sample.label({"pci_bus_id"}));
  return node.gpus.emplace_back(FleetGpu{.pci = pci ? pci->text() : "",
                                         .index = index,
                                         .uuid = uuid,
                                         .model = sample.label({"modelName"}),
                                         .driver = sample.label({"DCGM_FI_DRIVER_VERSION"})});
}

void add_dcgm_fault(FleetBuilder& fleet, const Sample& sample) {
  auto labels = as_incident(sample);
  FleetNode* node = fleet.find_alike(sample);
  const bool outlives_its_node = node == nullptr && (sample.metric() == "DCGM_held" || sample.metric() == "DCGM_alert");
  if (outlives_its_node) {
    node = &fleet.add(sample);
    node->seen_through = SeenThrough::kDcgm;
  }
  if (!labels || node == nullptr || node->seen_through != SeenThrough::kDcgm) return;
  FleetGpu& gpu = dcgm_gpu_of(*node, sample);
  gpu.health = Health::kUnhealthy;
  labels->insert({{"pci", gpu.pci}, {"gpu", gpu.index ? std::to_string(*gpu.index) : ""}, {"severity", "unhealthy"}});
  add_incident_with_reason(*node, {*labels});
}

// An exporter that is not told its node's name gives its pod's. Its GPUs then show whether the node has an agent.
std::set<FleetBuilder::Key> hosts_with_an_agent(const Prometheus& prometheus, const std::vector<Sample>& gpus,
                                                Duration timeout) {
  std::map<FleetBuilder::Key, std::string> uuid_by_host;
  for (const Sample& gpu : gpus) uuid_by_host.try_emplace(host_of(gpu, prometheus), gpu.label({"UUID"}));
  std::vector<std::string> uuids;
  for (const auto& [host, uuid] : uuid_by_host) {
    if (!uuid.empty()) uuids.push_back(uuid);
  }
  std::vector<Prometheus::Query> queries;
  for (const auto& list : in_lists(uuids))
    queries.push_back({fmt::format("count by (uuid) (gpuwitness_gpu_info{{uuid=~{}}})", one_of(list))});
  std::set<std::string> known;
  for (const Sample& sample : prometheus.ask_all(queries, timeout).samples) known.insert(sample.label({"uuid"}));
  std::set<FleetBuilder::Key> hosts;
  for (const auto& [host, uuid] : uuid_by_host) {
    if (known.contains(uuid)) hosts.insert(host);
  }
  return hosts;
}

}  // namespace

std::string dcgm_hosts_query(const ClusterLabels& cluster_labels) {
  return fmt::format("count by (Hostname, hostname{}) (DCGM_FI_DEV_GPU_TEMP)", cluster_labels.listed());
}

Answer add_dcgm_nodes(FleetBuilder& fleet, const Prometheus& prometheus, const std::vector<Sample>& hosts,
                      Duration timeout) {
  std::set<std::string> names;
  for (const Sample& host : hosts) {
    if (fleet.find_alike(host) == nullptr) names.insert(host.node());
  }
  names.erase("");
  std::vector<Prometheus::Query> queries;
  for (const auto& list : in_lists({names.begin(), names.end()})) {
    queries.push_back(
        {fmt::format("count by (Hostname, hostname, gpu, UUID, pci_bus_id, modelName, "
                     "DCGM_FI_DRIVER_VERSION{0}) (DCGM_FI_DEV_GPU_TEMP{{Hostname=~{1}}} or "
                     "DCGM_FI_DEV_GPU_TEMP{{hostname=~{1}}})",
                     prometheus.cluster_labels.listed(), one_of(list))});
  }
  Answer answer = prometheus.ask_all(queries, timeout);
  const auto with_agent = hosts_with_an_agent(prometheus, answer.samples, timeout);
  for (const Sample& sample : std::exchange(answer.samples, {})) {
    const FleetNode* known = fleet.find_alike(sample);
    if (with_agent.contains(host_of(sample, prometheus)) ||
        (known != nullptr && known->seen_through == SeenThrough::kAgent))
      continue;
    FleetNode& node = fleet.add(sample);
    node.seen_through = SeenThrough::kDcgm;
    node.silent = false;
    dcgm_gpu_of(node, sample);
  }
  // Where every host has an agent, the exporter's own series are many, and say nothing new.
  answer.add(prometheus.ask(dcgm_faults_query(!names.empty()), timeout));
  for (const Sample& sample : std::exchange(answer.samples, {})) {
    if (!with_agent.contains(host_of(sample, prometheus))) add_dcgm_fault(fleet, sample);
  }
  return answer;
}

}  // namespace gpuwitness::gateway
