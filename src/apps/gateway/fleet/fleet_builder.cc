#include "apps/gateway/fleet/fleet_builder.h"

#include <algorithm>

#include "apps/gateway/prometheus/incident_series.h"
#include "base/text.h"

namespace gpuwitness::gateway {
namespace {

FleetIncident fleet_incident_of(const Sample& sample) {
  FleetIncident incident{.pci = sample.label({"pci"}),
                         .index = parse_integer<int>(sample.label({"gpu"})),
                         .kind = sample.label({"kind"}),
                         .code = parse_integer<int>(sample.label({"code"})),
                         .action = sample.label({"action"}),
                         .severity = from_name<Health>(sample.label({"severity"})).value_or(Health::kUnknown),
                         .drill = sample.label({"drill"}) == "true",
                         .opened = sample.value > 0 ? std::optional(from_unix(sample.value)) : std::nullopt,
                         .reason = sample.label({"reason"})};
  const auto details = std::make_shared<const Incident>(incident_of(sample));
  incident.ack = details->ack;
  if (from_name<Kind>(incident.kind)) incident.details = details;
  return incident;
}

// In rising order.
enum class Urgency : uint8_t { kNone, kOther, kDrill, kAcknowledged, kSilent, kNewWarning, kNewFault };

Urgency urgency_of(const FleetNode& node) {
  Urgency urgency = node.silent ? Urgency::kSilent : node.is_calm() ? Urgency::kNone : Urgency::kOther;
  Health explained = Health::kUnknown;
  const auto when_new = [](Health health) {
    return health == Health::kUnhealthy ? Urgency::kNewFault : Urgency::kNewWarning;
  };
  for (const FleetIncident& incident : node.incidents) {
    const Urgency if_real = incident.ack ? Urgency::kAcknowledged : when_new(incident.severity);
    urgency = std::max(urgency, incident.drill ? Urgency::kDrill : if_real);
    explained = std::max(explained, incident.severity);
  }
  // The incidents of a silent node may not be known.
  return node.health > explained ? std::max(urgency, when_new(node.health)) : urgency;
}

Time newest_unacknowledged(const FleetNode& node) {
  Time newest{};
  for (const FleetIncident& incident : node.incidents) {
    if (!incident.ack && !incident.drill && incident.severity == node.health)
      newest = std::max(newest, incident.opened.value_or(Time()));
  }
  return newest;
}

}  // namespace

FleetNode* FleetBuilder::find(const Sample& sample) {
  const auto found = nodes_.find({sample.node(), cluster_labels_.of(sample.labels)});
  return found == nodes_.end() ? nullptr : &found->second;
}

FleetNode* FleetBuilder::find_alike(const Sample& sample) {
  if (FleetNode* exact = find(sample)) return exact;
  const std::string name = sample.node();
  const Cluster cluster = cluster_labels_.of(sample.labels);
  std::vector<FleetNode*> alike;
  for (auto node = nodes_.lower_bound({name, {}}); node != nodes_.end() && node->first.first == name; ++node) {
    if (is_compatible(node->first.second, cluster)) alike.push_back(&node->second);
  }
  return alike.size() == 1 ? alike[0] : nullptr;
}

FleetNode& FleetBuilder::add(const Sample& sample) {
  Key key{sample.node(), cluster_labels_.of(sample.labels)};
  FleetNode node{.node = key.first, .silent = true, .cluster = name_of(key.second)};
  return nodes_.try_emplace(std::move(key), std::move(node)).first->second;
}

void FleetBuilder::erase(const FleetNode* node) {
  auto entry = nodes_.lower_bound({node->node, {}});
  while (&entry->second != node) ++entry;
  nodes_.erase(entry);
}

std::vector<std::pair<const FleetBuilder::Key*, FleetNode*>> FleetBuilder::worst_first() {
  std::vector<std::pair<const Key*, FleetNode*>> all;
  for (auto& [key, node] : nodes_) {
    std::ranges::sort(node.gpus, {}, [](const FleetGpu& gpu) { return std::tie(gpu.pci, gpu.index); });
    for (const FleetGpu& gpu : node.gpus) node.health = std::max(node.health, gpu.health);
    if (node.gpus.empty() && node.unlisted_gpus == 0) node.health = std::max(node.health, Health::kUnknown);
    if (!node.node.empty()) all.emplace_back(&key, &node);
  }
  std::ranges::stable_sort(all, std::greater(), [](const auto& entry) {
    const FleetNode& node = *entry.second;
    return std::tuple(urgency_of(node), node.health, !node.silent, newest_unacknowledged(node),
                      std::ranges::count(node.gpus, Health::kUnhealthy, &FleetGpu::health));
  });
  return all;
}

FleetGpu& gpu_of(FleetNode& node, const Sample& sample) {
  const std::string pci = sample.label({"pci"});
  const auto found = std::ranges::find(node.gpus, pci, &FleetGpu::pci);
  return found != node.gpus.end() ? *found : node.gpus.emplace_back(FleetGpu{.pci = pci});
}

void describe_gpu(FleetGpu& gpu, const Sample& sample) {
  gpu.index = parse_integer<int>(sample.label({"gpu"}));
  gpu.uuid = sample.label({"uuid"});
  gpu.model = sample.label({"model"});
  gpu.driver = sample.label({"driver"});
}

void add_incident(FleetNode& node, const Sample& sample) { node.incidents.push_back(fleet_incident_of(sample)); }

// An agent that publishes reasons has a series for each incident, which takes the place of the plain one.
void add_incident_with_reason(FleetNode& node, const Sample& sample) {
  const FleetIncident incident = fleet_incident_of(sample);
  const auto labels = [](const FleetIncident& i) {
    return std::tie(i.pci, i.kind, i.code, i.action, i.severity, i.drill);
  };
  std::vector<FleetIncident>& incidents = node.incidents;
  // A restarted pod leaves each series twice for a while.
  const auto replaced = std::ranges::find_if(incidents, [&](const FleetIncident& known) {
    const bool is_twice = known.details && incident.details && known.details->arguments == incident.details->arguments;
    if (known.index && known.index != incident.index) return false;  // dcgm-exporter may give no address
    return labels(known) == labels(incident) && (known.reason.empty() || is_twice);
  });
  if (replaced == incidents.end()) return incidents.push_back(incident);
  *replaced = incident;
}

}  // namespace gpuwitness::gateway
