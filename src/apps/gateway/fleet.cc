#include "apps/gateway/fleet.h"

#include <algorithm>
#include <future>

#include "apps/gateway/prometheus.h"
#include "base/text.h"
#include "model/event.h"
#include "platform/os/clock.h"

namespace gpuwitness::gateway {
namespace {

constexpr Duration kFleetTimeout = 20s;
constexpr size_t kMaxRecalled = 50;

Health health_of(double level) {
  return level == 0   ? Health::kHealthy
         : level == 1 ? Health::kDegraded
         : level == 2 ? Health::kUnhealthy
                      : Health::kUnknown;
}

class Assembly {
 public:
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

  // A series that outlives its agent for a few minutes is no longer its word.
  bool speaks(const Sample& sample) { return !node(sample).silent; }

  std::vector<FleetNode*> worst_first() {
    std::vector<FleetNode*> all;
    for (auto& [name, one] : nodes_) {
      std::ranges::sort(one.gpus, {}, &FleetGpu::pci);
      for (const FleetGpu& gpu : one.gpus) one.health = std::max(one.health, gpu.health);
      if (one.gpus.empty()) one.health = std::max(one.health, Health::kUnknown);
      if (!name.empty()) all.push_back(&one);
    }
    std::ranges::stable_sort(all, std::greater(), [](const FleetNode* one) {
      return std::tuple(one->health == Health::kUnhealthy, one->silent, one->health,
                        std::ranges::count(one->gpus, Health::kUnhealthy, &FleetGpu::health));
    });
    return all;
  }

 private:
  std::map<std::string, FleetNode> nodes_;
};

void add_incident(Assembly& fleet, const Sample& sample) {
  fleet.node(sample).incidents.push_back(
      {.pci = sample.label({"pci"}),
       .kind = sample.label({"kind"}),
       .code = parse_integer<int>(sample.label({"code"})),
       .action = sample.label({"action"}),
       .severity = from_name<Health>(sample.label({"severity"})).value_or(Health::kUnknown),
       .drill = sample.label({"drill"}) == "true",
       .opened = from_unix(sample.value)});
}

void add_notification(Assembly& fleet, const Sample& sample) {
  FleetGpu& gpu = fleet.gpu(sample);
  gpu.index = parse_integer<int>(sample.label({"gpu"}));
  gpu.uuid = sample.label({"uuid"});
  gpu.model = sample.label({"model"});
  gpu.driver = sample.label({"driver"});
}

struct Part {
  const char* query;  // {0} follows each series that can be asked of one node
  void (*take)(Assembly&, const Sample&);

  std::string query_for(const std::string& selector) const { return fmt::format(fmt::runtime(query), selector); }
};

constexpr Part kNotifications{"max by (node, pci, gpu, uuid, model, driver) (gpuwitness_gpu_info{0})",
                              add_notification};
constexpr Part kIncidents{R"(max by (node, pci, kind, code, action, severity, drill) (gpuwitness_incident{0})
    * on (node, pci, kind, code) group_left min by (node, pci, kind, code) (gpuwitness_incident_opened{0}))",
                          add_incident};

// In the order in which they are taken. Those with a colon are recorded by deploy/prometheus/rules.yml.
constexpr Part kParts[] = {
    {"max by (node) (timestamp(gpuwitness_paused) > time() - 180)",
     [](Assembly& fleet, const Sample& one) { fleet.node(one).silent = false; }},
    {R"(max by (node) (timestamp(gpuwitness_paused) or gpuwitness:agent:last_seen
                       or max_over_time(timestamp(gpuwitness_paused)[1h:1m])))",
     [](Assembly& fleet, const Sample& one) { fleet.node(one).last_seen = from_unix(one.value); }},
    {"gpuwitness_replay == 1", [](Assembly& fleet, const Sample& one) { fleet.node(one).replay = true; }},
    {"max by (node) (gpuwitness_node_health)",
     [](Assembly& fleet, const Sample& one) {
       if (fleet.speaks(one)) fleet.node(one).health = health_of(one.value);
     }},
    {"gpuwitness_paused == 1", [](Assembly& fleet, const Sample& one) { fleet.node(one).paused = true; }},
    kNotifications,
    // An address that was given up has a health series and no notification.
    {"max by (node, pci) (gpuwitness_gpu_health > 0 or gpuwitness_gpu_health and gpuwitness_gpu_in_service)",
     [](Assembly& fleet, const Sample& one) {
       if (!fleet.speaks(one)) return;
       fleet.gpu(one).health = health_of(one.value);
       fleet.gpu(one).in_service = true;
     }},
    {"gpuwitness_gpu_in_service == 0", [](Assembly& fleet, const Sample& one) { fleet.gpu(one).in_service = false; }},
    // What was broken when it fell silent is still broken.
    {R"((gpuwitness:gpu_unhealthy:last_seen > 0 or gpuwitness:node_unhealthy:last_seen > 0))",
     [](Assembly& fleet, const Sample& one) {
       const bool of_node = one.label({"pci"}).empty();
       Health& health = of_node ? fleet.node(one).health : fleet.gpu(one).health;
       if (health == Health::kUnknown) health = Health::kUnhealthy;
     }},
    kIncidents,
};

// What silent nodes last said. It only adds detail, so a failure is no error.
void add_last_words(Assembly& fleet, const net::Url& prometheus) {
  std::vector<std::string> selectors;
  for (const FleetNode* node : fleet.worst_first()) {
    if (node->silent && node->last_seen && node->incidents.empty() && selectors.size() < kMaxRecalled)
      selectors.push_back(fmt::format("{{node={}}} @ {:.3f}", string_literal(node->node),
                                      seconds(node->last_seen->time_since_epoch() + 1ms)));
  }
  if (selectors.empty()) return;
  for (const Part& part : {kNotifications, kIncidents}) {
    std::vector<std::string> queries;
    queries.reserve(selectors.size());
    for (const std::string& selector : selectors) queries.push_back(part.query_for(selector));
    for (const Sample& sample : ask(prometheus, join(queries, " or "), kFleetTimeout).value_or(std::vector<Sample>()))
      part.take(fleet, sample);
  }
}

std::string searchable(const FleetNode& node) {
  std::string text = fmt::format("{} ={}= {} {}", node.node, name(node.health), node.silent ? "=silent=" : "",
                                 node.paused ? "paused" : "");
  for (const FleetGpu& gpu : node.gpus) {
    text += fmt::format(" {} {} {} {}", gpu.pci, gpu.uuid, gpu.model, gpu.driver);
    if (gpu.health != Health::kHealthy) text += fmt::format(" ={}=", name(gpu.health));
    if (gpu.in_service == false) text += " withdrawn";
  }
  for (const FleetIncident& one : node.incidents)
    text += fmt::format(" {} {} ={} {}=", one.title(), one.action, one.kind, one.code.value_or(-1));
  return lower(text);
}

}  // namespace

std::string FleetIncident::title() const {
  const auto known = from_name<Kind>(kind);
  return (drill ? "DRILL " : "") + (known ? gpuwitness::title(*known, code) : kind);
}

Result<Fleet> read_fleet(const net::Url& prometheus) {
  const Time at = os::now().wall;
  std::vector<std::future<Result<std::vector<Sample>>>> answers;
  for (const Part& part : kParts) {
    answers.push_back(std::async(std::launch::async,
                                 [&prometheus, &part] { return ask(prometheus, part.query_for(""), kFleetTimeout); }));
  }
  Assembly assembly;
  for (size_t i = 0; i < answers.size(); ++i) {
    const auto samples = answers[i].get();
    if (!samples) return fail("Prometheus does not answer: {}", samples.error().message);
    for (const Sample& sample : *samples) kParts[i].take(assembly, sample);
  }
  add_last_words(assembly, prometheus);
  Fleet fleet{at};
  for (FleetNode* node : assembly.worst_first()) fleet.nodes.push_back(std::move(*node));
  return fleet;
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
