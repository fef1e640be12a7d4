#include "apps/gateway/fleet.h"

#include <algorithm>
#include <future>

#include "apps/gateway/incident_series.h"
#include "apps/gateway/prometheus.h"
#include "base/text.h"
#include "model/event.h"
#include "platform/os/clock.h"

namespace gpuwitness::gateway {
namespace {

constexpr Duration kFleetTimeout = 20s;
constexpr size_t kMaxSilentNodesRecalled = 50;

Health health_of_level(double level) {
  if (level == 0) return Health::kHealthy;
  if (level == 1) return Health::kDegraded;
  return level == 2 ? Health::kUnhealthy : Health::kUnknown;
}

// Gathers the nodes from the answers to several queries.
class FleetBuilder {
 public:
  // Each adds the node or GPU that a sample is about, if it is new. A node is silent until a sample says otherwise.
  FleetNode& node(const Sample& sample) {
    const std::string name = sample.label({"node"});
    return nodes_.try_emplace(name, FleetNode{.node = name, .silent = true}).first->second;
  }

  FleetGpu& gpu(const Sample& sample) {
    auto& gpus = node(sample).gpus;
    const std::string pci = sample.label({"pci"});
    const auto found = std::ranges::find(gpus, pci, &FleetGpu::pci);
    return found != gpus.end() ? *found : gpus.emplace_back(FleetGpu{.pci = pci});
  }

  std::vector<FleetNode*> worst_first() {
    std::vector<FleetNode*> all;
    for (auto& [name, node] : nodes_) {
      std::ranges::sort(node.gpus, {}, &FleetGpu::pci);
      for (const FleetGpu& gpu : node.gpus) node.health = std::max(node.health, gpu.health);
      if (node.gpus.empty()) node.health = std::max(node.health, Health::kUnknown);
      if (!name.empty()) all.push_back(&node);
    }
    std::ranges::stable_sort(all, std::greater(), [](const FleetNode* node) {
      return std::tuple(node->health == Health::kUnhealthy, node->silent, node->health,
                        std::ranges::count(node->gpus, Health::kUnhealthy, &FleetGpu::health));
    });
    return all;
  }

 private:
  std::map<std::string, FleetNode> nodes_;
};

// A series outlives its agent for a few minutes, so the health of a silent node is not believed.
void add_node_health(FleetBuilder& fleet, const Sample& sample) {
  FleetNode& node = fleet.node(sample);
  if (!node.silent) node.health = health_of_level(sample.value);
}

void add_gpu_health(FleetBuilder& fleet, const Sample& sample) {
  if (fleet.node(sample).silent) return;
  FleetGpu& gpu = fleet.gpu(sample);
  gpu.health = health_of_level(sample.value);
  gpu.in_service = true;
}

// What was broken when its node fell silent is still broken.
void add_last_known_failure(FleetBuilder& fleet, const Sample& sample) {
  const bool is_of_node = sample.label({"pci"}).empty();
  Health& health = is_of_node ? fleet.node(sample).health : fleet.gpu(sample).health;
  if (health == Health::kUnknown) health = Health::kUnhealthy;
}

void add_device(FleetBuilder& fleet, const Sample& sample) {
  FleetGpu& gpu = fleet.gpu(sample);
  gpu.index = parse_integer<int>(sample.label({"gpu"}));
  gpu.uuid = sample.label({"uuid"});
  gpu.model = sample.label({"model"});
  gpu.driver = sample.label({"driver"});
}

FleetIncident fleet_incident_of(const Sample& sample) {
  FleetIncident incident{.pci = sample.label({"pci"}),
                         .kind = sample.label({"kind"}),
                         .code = parse_integer<int>(sample.label({"code"})),
                         .action = sample.label({"action"}),
                         .severity = from_name<Health>(sample.label({"severity"})).value_or(Health::kUnknown),
                         .drill = sample.label({"drill"}) == "true",
                         .opened = from_unix(sample.value),
                         .reason = sample.label({"reason"})};
  if (from_name<Kind>(incident.kind)) incident.details = std::make_shared<const Incident>(incident_of(sample));
  return incident;
}

void add_incident(FleetBuilder& fleet, const Sample& sample) {
  fleet.node(sample).incidents.push_back(fleet_incident_of(sample));
}

// An agent that publishes reasons has a series for each incident, which takes the place of the plain one.
void add_incident_with_reason(FleetBuilder& fleet, const Sample& sample) {
  const FleetIncident incident = fleet_incident_of(sample);
  const auto labels = [](const FleetIncident& i) {
    return std::tie(i.pci, i.kind, i.code, i.action, i.severity, i.drill);
  };
  std::vector<FleetIncident>& incidents = fleet.node(sample).incidents;
  // A restarted pod leaves each series twice for a while.
  const auto replaced = std::ranges::find_if(incidents, [&](const FleetIncident& known) {
    const bool is_twice = known.details && incident.details && known.details->arguments == incident.details->arguments;
    return labels(known) == labels(incident) && (known.reason.empty() || is_twice);
  });
  if (replaced == incidents.end()) return incidents.push_back(incident);
  *replaced = incident;
}

struct FleetQuery {
  const char* promql;  // {0} follows each series that can be asked of one node
  void (*add)(FleetBuilder&, const Sample&);

  std::string promql_for(const std::string& selector) const { return fmt::format(fmt::runtime(promql), selector); }
};

constexpr FleetQuery kDevicesQuery{"max by (node, pci, gpu, uuid, model, driver) (gpuwitness_gpu_info{0})", add_device};
constexpr FleetQuery kIncidentsQuery{R"(max by (node, pci, kind, code, action, severity, drill) (gpuwitness_incident{0})
    * on (node, pci, kind, code) group_left min by (node, pci, kind, code) (gpuwitness_incident_opened{0}))",
                                     add_incident};
constexpr FleetQuery kReasonsQuery{"gpuwitness_incident_reason{0}", add_incident_with_reason};

// Their answers are added in this order. The series with a colon are recorded by deploy/prometheus/rules.yml.
constexpr FleetQuery kFleetQueries[] = {
    {"max by (node) (timestamp(gpuwitness_paused) > time() - 180)",
     [](FleetBuilder& fleet, const Sample& sample) { fleet.node(sample).silent = false; }},
    {R"(max by (node) (timestamp(gpuwitness_paused) or gpuwitness:agent:last_seen
                       or max_over_time(timestamp(gpuwitness_paused)[1h:1m])))",
     [](FleetBuilder& fleet, const Sample& sample) { fleet.node(sample).last_seen = from_unix(sample.value); }},
    {"gpuwitness_replay == 1", [](FleetBuilder& fleet, const Sample& sample) { fleet.node(sample).replay = true; }},
    {"max by (node) (gpuwitness_node_health)", add_node_health},
    {"gpuwitness_paused == 1", [](FleetBuilder& fleet, const Sample& sample) { fleet.node(sample).paused = true; }},
    kDevicesQuery,
    // A retired address still has a health series of 0, and is left out by its lack of gpuwitness_gpu_in_service.
    {"max by (node, pci) (gpuwitness_gpu_health > 0 or gpuwitness_gpu_health and gpuwitness_gpu_in_service)",
     add_gpu_health},
    {"gpuwitness_gpu_in_service == 0",
     [](FleetBuilder& fleet, const Sample& sample) { fleet.gpu(sample).in_service = false; }},
    {"(gpuwitness:gpu_unhealthy:last_seen > 0 or gpuwitness:node_unhealthy:last_seen > 0)", add_last_known_failure},
    kIncidentsQuery,
    kReasonsQuery,
};

// Adds what silent nodes said at their last scrape. That is only detail, so a failed query is no error.
void recall_silent_nodes(FleetBuilder& fleet, const net::Url& prometheus) {
  std::vector<std::string> selectors;
  for (const FleetNode* node : fleet.worst_first()) {
    if (node->silent && node->last_seen && node->incidents.empty() && selectors.size() < kMaxSilentNodesRecalled)
      selectors.push_back(fmt::format("{{node={}}} @ {:.3f}", string_literal(node->node),
                                      seconds(node->last_seen->time_since_epoch() + 1ms)));
  }
  if (selectors.empty()) return;
  for (const FleetQuery& query : {kDevicesQuery, kIncidentsQuery, kReasonsQuery}) {
    std::vector<std::string> parts;
    parts.reserve(selectors.size());
    for (const std::string& selector : selectors) parts.push_back(query.promql_for(selector));
    for (const Sample& sample : ask(prometheus, join(parts, " or "), kFleetTimeout).value_or(std::vector<Sample>()))
      query.add(fleet, sample);
  }
}

// All that a filter can match. A state or a code stands between two "=", so that "healthy" does not find "unhealthy".
std::string searchable(const FleetNode& node) {
  std::string text = fmt::format("{} ={}= {} {}", node.node, name(node.health), node.silent ? "=silent=" : "",
                                 node.paused ? "paused" : "");
  for (const FleetGpu& gpu : node.gpus) {
    text += fmt::format(" {} {} {} {}", gpu.pci, gpu.uuid, gpu.model, gpu.driver);
    if (gpu.health != Health::kHealthy) text += fmt::format(" ={}=", name(gpu.health));
    if (!gpu.in_service.value_or(true)) text += " withdrawn";
  }
  for (const FleetIncident& incident : node.incidents)
    text += fmt::format(" {} {} ={} {}=", incident.title(), incident.action, incident.kind, incident.code.value_or(-1));
  return lower(text);
}

}  // namespace

std::string FleetIncident::title() const {
  const auto known = from_name<Kind>(kind);
  return (drill ? "DRILL " : "") + (known ? gpuwitness::title(*known, code) : kind);
}

Result<Fleet> read_fleet(const net::Url& prometheus) {
  Fleet fleet{os::now().wall};
  std::vector<std::future<Result<std::vector<Sample>>>> answers;
  for (const FleetQuery& query : kFleetQueries) {
    answers.push_back(std::async(
        std::launch::async, [&prometheus, &query] { return ask(prometheus, query.promql_for(""), kFleetTimeout); }));
  }
  FleetBuilder builder;
  for (size_t i = 0; i < answers.size(); ++i) {
    const auto samples = answers[i].get();
    if (!samples) return fail("Prometheus does not answer: {}", samples.error().message);
    for (const Sample& sample : *samples) kFleetQueries[i].add(builder, sample);
  }
  recall_silent_nodes(builder, prometheus);
  for (FleetNode* node : builder.worst_first()) fleet.nodes.push_back(std::move(*node));
  word_incidents(fleet, catalog::Language());
  return fleet;
}

void word_incidents(Fleet& fleet, catalog::Language language) {
  for (FleetNode& node : fleet.nodes) {
    for (FleetIncident& incident : node.incidents) {
      if (incident.details) incident.wording = catalog::word(*incident.details, language);
    }
  }
}

void keep_matching(Fleet& fleet, std::string_view filter) {
  std::vector<std::string> words;
  for (const std::string_view part : split(filter, " ")) {
    const std::string word = lower(part);
    if (parse_integer<int>(word) && !words.empty() && words.back().ends_with("xid")) {
      words.back() = fmt::format("={} {}=", words.back(), word);
      continue;
    }
    words.push_back(from_name<Health>(word) || word == "silent" ? "=" + word + "=" : word);
  }
  std::erase_if(fleet.nodes, [&](const FleetNode& node) {
    const std::string text = searchable(node);
    return !std::ranges::all_of(words, [&](const std::string& word) { return contains(text, word); });
  });
}

}  // namespace gpuwitness::gateway
