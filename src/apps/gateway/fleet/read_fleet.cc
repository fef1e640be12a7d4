// Reads the fleet in rounds, since a series for each GPU of a large fleet is too much to read for one view. The first
// round reads a few series for each node, and finds those whose agent says that all is well. The others are then asked
// about by name.
#include <algorithm>
#include <cmath>
#include <set>

#include "apps/gateway/fleet/dcgm_nodes.h"
#include "apps/gateway/prometheus/incident_series.h"
#include "apps/gateway/prometheus/promql.h"
#include "base/text.h"
#include "platform/os/clock.h"

namespace gpuwitness::gateway {
namespace {

constexpr Duration kFleetTimeout = 20s;
constexpr size_t kMaxSilentNodesRecalled = 50;
constexpr size_t kNodesListedInOverview = 300;

Health health_of_level(double level) {
  if (level == 0) return Health::kHealthy;
  return level == 1 ? Health::kDegraded : Health::kUnhealthy;
}

// In a query, {0} follows "node" in each list of labels, and {1} follows each series that can be asked of some nodes.
struct FleetQuery {
  const char* promql;
  void (*add)(FleetNode&, const Sample&);
};

// A GPU that is not known to be healthy and in service. It is no longer one of those that are only counted.
FleetGpu& listed_gpu(FleetNode& node, const Sample& sample) {
  const size_t listed = node.gpus.size();
  FleetGpu& gpu = gpu_of(node, sample);
  if (node.gpus.size() == listed) return gpu;
  gpu.in_service = true;
  node.unlisted_gpus = std::max(node.unlisted_gpus - 1, 0);
  return gpu;
}

void count_gpus(FleetNode& node, const Sample& sample) {
  node.unlisted_gpus = static_cast<int>(std::ceil(std::clamp(sample.value, 0.0, 1e4)));
}

void add_node_fact(FleetNode& node, const Sample& sample) {
  const std::string metric = sample.metric();
  if (metric == "gpuwitness_node_health") node.health = std::max(node.health, health_of_level(sample.value));
  if (metric == "no_health") node.health = std::max(node.health, Health::kUnknown);
  if (metric == "gpuwitness_paused") node.paused = true;
  if (metric == "gpuwitness_replay") node.replay = true;
}

constexpr FleetQuery kIncidentsQuery{
    R"(max by (node{0}, pci, gpu, kind, code, action, severity, drill) (gpuwitness_incident{1})
    * on (node{0}, pci, kind, code) group_left min by (node{0}, pci, kind, code) (gpuwitness_incident_opened{1}))",
    add_incident};
constexpr FleetQuery kReasonsQuery{"gpuwitness_incident_reason{1}", add_incident_with_reason};

constexpr FleetQuery kNodeFactsQuery{
    R"(gpuwitness_node_health{1} > 0 or label_replace(gpuwitness_paused{1} unless gpuwitness_node_health{1}, "gpuwitness_part", "no_health", "", ""))",
    add_node_fact};
constexpr FleetQuery kPausedQuery{"gpuwitness_paused{1} == 1", add_node_fact};
constexpr FleetQuery kReplayQuery{"gpuwitness_replay{1} == 1", add_node_fact};
// An address that was given up still has a health of 0, and is left out by its lack of gpuwitness_gpu_in_service.
constexpr FleetQuery kUnwellQuery{
    "max by (node{0}, pci) (gpuwitness_gpu_in_service{1} unless gpuwitness_gpu_health{1} == 0)",
    [](FleetNode& node, const Sample& sample) { listed_gpu(node, sample).in_service = sample.value == 1; }};
// A node that is scraped twice counts once.
constexpr FleetQuery kCountQuery{
    "count by (node{0}) (gpuwitness_gpu_in_service{1}) / count by (node{0}) (gpuwitness_paused{1})", count_gpus};
constexpr FleetQuery kHealthQuery{
    "max by (node{0}, pci) (gpuwitness_gpu_health{1} > 0)",
    [](FleetNode& node, const Sample& sample) { listed_gpu(node, sample).health = health_of_level(sample.value); }};

// What is not listed yet has a health of 0, or kUnwellQuery would have found it.
FleetGpu& withdrawn_gpu(FleetNode& node, const Sample& sample) {
  const size_t listed = node.gpus.size();
  FleetGpu& gpu = listed_gpu(node, sample);
  if (node.gpus.size() > listed && !node.silent) gpu.health = Health::kHealthy;
  gpu.in_service = false;
  return gpu;
}

constexpr FleetQuery kWithdrawnQuery{"min by (node{0}, pci) (gpuwitness_gpu_in_service{1} == 0)",
                                     [](FleetNode& node, const Sample& sample) { withdrawn_gpu(node, sample); }};
constexpr FleetQuery kHeldQuery{"gpuwitness_gpu_held{1}", [](FleetNode& node, const Sample& sample) {
                                  withdrawn_gpu(node, sample).hold = static_cast<OperatorNote>(hold_of(sample));
                                }};
constexpr FleetQuery kUntestedQuery{"gpuwitness_gpu_untested{1} == 2", [](FleetNode& node, const Sample& sample) {
                                      withdrawn_gpu(node, sample).awaits_test = true;
                                    }};
// What was unhealthy on a silent machine, whose name another still reports under. The two were scraped at one time, and
// share no GPU, which tells them from a pod that has restarted and from a node that was made anew.
constexpr FleetQuery kSilentNamesakeQuery{
    R"(max by (node{0}, pci) (
    (last_over_time(gpuwitness_gpu_health{1}[1h]) == 2 or last_over_time(gpuwitness_node_health{1}[1h]) == 2)
    and on (node{0}, instance) (last_over_time(gpuwitness_gpu_info{1}[1h]) unless on (node{0}, instance) gpuwitness_paused{1})
    unless on (node{0}, instance) (last_over_time(gpuwitness_gpu_info{1}[1h]) and on (node{0}, uuid) gpuwitness_gpu_info{1})
    and on (node{0}) max_over_time((count by (node{0}) (gpuwitness_paused{1}))[1h:10s]) > 1))",
    [](FleetNode& node, const Sample& sample) {
      node.name_is_shared = true;
      (sample.label({"pci"}).empty() ? node.health : listed_gpu(node, sample).health) = Health::kUnhealthy;
    }};
constexpr FleetQuery kListingQuery{"max by (node{0}, pci, gpu, uuid, model, driver) (gpuwitness_gpu_info{1})",
                                   [](FleetNode& node, const Sample& sample) {
                                     const int unlisted = node.unlisted_gpus;
                                     FleetGpu& gpu = node.silent ? gpu_of(node, sample) : listed_gpu(node, sample);
                                     if (node.unlisted_gpus < unlisted) gpu.health = Health::kHealthy;
                                     describe_gpu(gpu, sample);
                                     // It might be that of the namesake's healthy card.
                                     if (node.name_is_shared && gpu.health != Health::kHealthy) gpu.uuid.clear();
                                   }};

class FleetReader {
 public:
  explicit FleetReader(const Prometheus& prometheus) : prometheus_(prometheus), fleet_(prometheus.cluster_labels) {}

  Result<Fleet> read(Detail detail) {
    const std::vector<Sample> dcgm_hosts = read_first_round();
    if (!status_.failed()) read_second_round(detail);
    if (!status_.failed()) status_.add(add_dcgm_nodes(fleet_, prometheus_, dcgm_hosts, kFleetTimeout));
    if (status_.failed()) return fail("Prometheus does not answer: {}", status_.problem);
    recall_silent_nodes();
    recall_gpus_of_silent_nodes(detail);

    Fleet fleet{.at = os::now().wall, .warning = status_.problem};
    for (const auto& [key, node] : fleet_.worst_first()) fleet.nodes.push_back(std::move(*node));
    return fleet;
  }

 private:
  using Target = std::tuple<std::string, std::string, Cluster>;  // job and instance

  std::string written(std::string_view promql, const std::string& selector = "") const {
    return fmt::format(fmt::runtime(promql), prometheus_.cluster_labels.listed(), selector);
  }

  // Notes how complete it is.
  std::vector<Sample> samples_of(Answer& answer) {
    std::vector<Sample> samples = std::exchange(answer.samples, {});
    status_.add(answer);
    return samples;
  }

  void add_to_live_nodes(const std::vector<Sample>& samples, void (*add)(FleetNode&, const Sample&)) {
    for (const Sample& sample : samples) {
      // A series outlives its agent for a few minutes, so what a silent node seems to say is not believed.
      FleetNode* node = fleet_.find(sample);
      if (node != nullptr && !node->silent) add(*node, sample);
    }
  }

  // The sample without a node has the store's own time.
  void add_live_nodes(const std::vector<Sample>& samples) {
    const auto clock = std::ranges::find_if(samples, [](const Sample& sample) { return sample.node().empty(); });
    const Time now = clock == samples.end() ? os::now().wall : from_unix(clock->value);
    for (const Sample& sample : samples) {
      if (sample.node().empty()) continue;
      FleetNode& node = fleet_.add(sample);
      node.last_seen = std::max(node.last_seen.value_or(Time()), from_unix(sample.value));
      agent_jobs_.insert(sample.label({"job"}));
      // After a restart of Prometheus, the last samples of a target that is down are not marked as stale.
      if (down_targets_.erase(target_of(sample)) > 0) {
        scraped_lately_.insert(&node);
        continue;
      }
      std::multiset<std::string>& instances = instances_[&node];
      instances.insert(sample.label({"instance"}));
      node.name_is_shared = *instances.begin() != *instances.rbegin();
      node.silent = now - *node.last_seen > 3min;
      if (!node.silent) node.health = Health::kHealthy;
    }
  }

  Target target_of(const Sample& sample) const {
    return {sample.label({"job"}), sample.label({"instance"}), prometheus_.cluster_labels.of(sample.labels)};
  }

  // Such an agent has given no name, so it is listed by its address.
  void add_targets_that_never_answered() {
    std::erase_if(down_targets_, [&](const auto& entry) { return !agent_jobs_.contains(entry.second.label({"job"})); });
    std::vector<std::string> instances;
    instances.reserve(down_targets_.size());
    for (const auto& [target, sample] : down_targets_) instances.push_back(sample.label({"instance"}));
    std::vector<Prometheus::Query> queries;
    for (const auto& list : in_lists(instances))
      queries.push_back({fmt::format("last_over_time(gpuwitness_paused{{instance=~{}}}[7d])", one_of(list))});
    for (Answer& answer : prometheus_.ask_each(queries, kFleetTimeout)) {
      for (const Sample& sample : samples_of(answer)) down_targets_.erase(target_of(sample));
    }
    for (auto& [target, sample] : down_targets_) {
      sample.labels.try_emplace("node", sample.label({"instance"}));
      if (fleet_.find(sample) == nullptr) fleet_.add(sample);
    }
  }

  // The series with a colon are recorded by the alert rules.
  std::string silent_nodes_query() const {
    return join(
        {named_part("gone", written("count by (node{0}) (last_over_time(gpuwitness_paused[1h]) unless "
                                    "gpuwitness_paused)")),
         named_part("last_seen", "gpuwitness:agent:last_seen < time() - 60"),
         named_part("broken", "gpuwitness:gpu_unhealthy:last_seen > 0 or gpuwitness:node_unhealthy:last_seen > 0"),
         named_part("left_broken",
                    written(R"(count by (node{0}) (last_over_time(gpuwitness_incident{{severity="unhealthy"}}[1h])
                                              unless on (node{0}, instance) gpuwitness_paused))")),
         named_part("retired", "gpuwitness:node:retired"), named_part("no_gpus", "gpuwitness_no_gpus"),
         named_part("had_no_gpus", written("max by (node{0}) (last_over_time(gpuwitness_no_gpus[2h]))"))},
        " or ");
  }

  void add_silent_nodes(std::vector<Sample> samples) {
    for (const std::string_view part : {"gone", "last_seen", "broken", "retired"}) {
      // Those with just the labels of a known node come first.
      std::ranges::stable_partition(samples, [&](const Sample& sample) { return fleet_.find(sample) != nullptr; });
      for (const Sample& sample : samples) {
        if (sample.metric() == part) add_silent_node(part, sample);
      }
    }
    for (const Sample& sample : samples) {
      const FleetNode* node = sample.metric() == "left_broken" ? fleet_.find(sample) : nullptr;
      if (node != nullptr && !node->silent) lost_a_broken_agent_.push_back(node->node);
    }
    for (const Sample& sample : samples) leave_out_if_without_gpus(sample);
  }

  void leave_out_if_without_gpus(const Sample& sample) {
    const FleetNode* node = fleet_.find_alike(sample);
    if (node == nullptr || node->name_is_shared || !node->gpus.empty()) return;
    if (sample.metric() == (node->silent ? "had_no_gpus" : "no_gpus")) leave_out(*node);
  }

  void leave_out(const FleetNode& node) {
    instances_.erase(&node);
    scraped_lately_.erase(&node);
    fleet_.erase(&node);
  }

  void add_silent_node(std::string_view part, const Sample& sample) {
    FleetNode* known = part == "gone" ? fleet_.find(sample) : fleet_.find_alike(sample);
    // A node with other labels that was last heard at another time is a namesake.
    const bool is_of_namesake = part == "last_seen" && known != nullptr && known != fleet_.find(sample) &&
                                known->last_seen &&
                                std::chrono::abs(*known->last_seen - from_unix(sample.value)) > 10min;
    if (is_of_namesake) known = nullptr;
    if (known != nullptr && !known->silent) {
      // Its namesake may be silent. Or its GPU has become unknown, which is no repair.
      if (part == "broken") held_.push_back(sample);
      return;
    }
    FleetNode& node = known != nullptr ? *known : fleet_.add(sample);
    if (part == "retired") return leave_out(node);
    if (part == "gone") scraped_lately_.insert(&node);
    if (part == "last_seen" && !node.last_seen) node.last_seen = from_unix(sample.value);
    // What was broken when its node fell silent is still broken.
    if (part == "broken")
      (sample.label({"pci"}).empty() ? node.health : gpu_of(node, sample).health) = Health::kUnhealthy;
  }

  // The rules hold an alert until a repair shows. Only a live sample that is known and the node's own outranks that.
  void add_held_faults() {
    for (const Sample& sample : held_) {
      FleetNode* node = fleet_.find_alike(sample);
      if (node == nullptr) continue;
      const bool is_long_unconfirmed = node->last_seen && *node->last_seen - from_unix(sample.value) > 5min;
      if (sample.label({"pci"}).empty()) {
        if (is_long_unconfirmed) node->health = Health::kUnhealthy;
        continue;
      }
      const auto gpu = std::ranges::find(node->gpus, sample.label({"pci"}), &FleetGpu::pci);
      const bool is_unknown = gpu != node->gpus.end() && gpu->health == Health::kUnknown;
      if (is_unknown || is_long_unconfirmed) listed_gpu(*node, sample).health = Health::kUnhealthy;
    }
  }

  // Gives the hosts that dcgm-exporter shows.
  std::vector<Sample> read_first_round() {
    std::vector<Answer> answers =
        prometheus_.ask_each({{"timestamp(gpuwitness_paused) and gpuwitness_paused or vector(time())"},
                              {silent_nodes_query()},
                              {written("count_values by (node{0}) (\"gpus\", gpuwitness_healthy_node_gpus)")},
                              {written(kIncidentsQuery.promql)},
                              {written(kReasonsQuery.promql)},
                              {dcgm_hosts_query(prometheus_.cluster_labels)},
                              {"up == 0"}},
                             kFleetTimeout);
    for (const Sample& sample : samples_of(answers[6])) down_targets_.emplace(target_of(sample), sample);
    add_live_nodes(samples_of(answers[0]));
    add_silent_nodes(samples_of(answers[1]));
    add_targets_that_never_answered();
    add_healthy_nodes(samples_of(answers[2]));
    add_to_live_nodes(samples_of(answers[3]), kIncidentsQuery.add);
    add_to_live_nodes(samples_of(answers[4]), kReasonsQuery.add);
    return samples_of(answers[5]);
  }

  // Each sample counts the series that give one number of GPUs.
  void add_healthy_nodes(const std::vector<Sample>& samples) {
    for (const Sample& sample : samples) {
      FleetNode* node = fleet_.find(sample);
      const bool is_unanimous = node != nullptr && sample.value == static_cast<double>(instances_[node].size());
      if (is_unanimous && !node->silent)
        count_gpus(*node, {.value = parse_integer<int>(sample.label({"gpus"})).value_or(0) * 1.0});
    }
    for (const auto& [node, instances] : instances_) {
      if (!node->silent && node->unlisted_gpus == 0) in_doubt_.push_back(node->node);
    }
  }

  // The answers are added in the order of the queries.
  void ask_about(std::vector<std::string> names, std::initializer_list<FleetQuery> queries) {
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    const auto lists = in_lists(names);
    std::vector<Prometheus::Query> each;
    for (const FleetQuery& query : queries) {
      for (const auto& list : lists) each.push_back({written(query.promql, "{node=~" + one_of(list) + "}")});
    }
    std::vector<Answer> answers = prometheus_.ask_each(each, kFleetTimeout);
    for (size_t i = 0; i < answers.size(); ++i)
      add_to_live_nodes(samples_of(answers[i]), std::data(queries)[i / lists.size()].add);
  }

  void read_second_round(Detail detail) {
    ask_about(in_doubt_,
              {kNodeFactsQuery, kPausedQuery, kReplayQuery, kCountQuery, kUnwellQuery, kHeldQuery, kUntestedQuery});
    // An agent of an earlier release never says that all is well, so most of its nodes end here.
    std::vector<std::string> unwell;
    for (const auto& [key, node] : fleet_.worst_first()) {
      const bool is_well =
          node->gpus.empty() && node->incidents.empty() && node->unlisted_gpus > 0 && node->health == Health::kHealthy;
      if (!node->silent && !is_well) unwell.push_back(node->node);
    }
    ask_about(unwell, {kHealthQuery, kWithdrawnQuery});
    add_held_faults();
    ask_about(lost_a_broken_agent_, {kSilentNamesakeQuery});

    std::vector<std::string> listed;
    for (const auto& [key, node] : fleet_.worst_first()) {
      if (!node->silent && (detail == Detail::kEveryGpu || listed.size() < kNodesListedInOverview))
        listed.push_back(node->node);
    }
    ask_about(listed, {kListingQuery});
    if (status_.coverage != Coverage::kComplete) call_nothing_healthy();
  }

  void call_nothing_healthy() {
    for (const auto& [key, node] : fleet_.worst_first()) {
      node->health = std::max(node->health, Health::kUnknown);
      node->gpus.resize(node->gpus.size() + std::exchange(node->unlisted_gpus, 0));
      for (FleetGpu& gpu : node->gpus) gpu.health = std::max(gpu.health, Health::kUnknown);
    }
  }

  // A node that only the rules remember can have labels from the ruler, which its agent's series lack.
  std::string selector_for(const FleetBuilder::Key& key, const FleetNode& node) const {
    if (scraped_lately_.contains(&node)) return "{" + prometheus_.cluster_labels.matchers(key.first, key.second) + "}";
    std::string selector = "{node=" + string_literal(key.first);
    for (const auto& [label, value] : key.second) selector += fmt::format(",{}=~{}", label, one_of({value, ""}));
    return selector + "}";
  }

  // Adds what silent nodes said at their last scrape. That is only detail, so a failed query is no error.
  void recall_silent_nodes() {
    std::vector<FleetNode*> nodes;
    std::vector<std::string> selectors;
    for (const auto& [key, node] : fleet_.worst_first()) {
      if (!node->silent || node->seen_through != SeenThrough::kAgent || nodes.size() >= kMaxSilentNodesRecalled)
        continue;
      nodes.push_back(node);
      selectors.push_back(selector_for(*key, *node));
    }
    find_last_scrapes(nodes, selectors);
    for (const FleetQuery& query : {kListingQuery, kIncidentsQuery, kReasonsQuery, kHeldQuery})
      recall(nodes, selectors, query);
  }

  // The counts need the GPUs of every silent node. Nodes that fell silent at about the same time share a query.
  void recall_gpus_of_silent_nodes(Detail detail) {
    std::map<std::optional<Time>, std::vector<std::string>> names_by_end;
    for (const auto& [key, node] : fleet_.worst_first()) {
      if (!node->silent || node->seen_through != SeenThrough::kAgent) continue;
      // The time that the rules have recorded can be two minutes early.
      const auto end_of_step = [](Time time) { return time - time.time_since_epoch() % 5min + 8min; };
      names_by_end[node->last_seen ? std::optional(end_of_step(*node->last_seen)) : std::nullopt].push_back(node->node);
    }
    std::vector<Prometheus::Query> queries;
    for (const auto& [end, names] : names_by_end) {
      for (const auto& list : in_lists(names)) {
        const std::string range = fmt::format("{{node=~{}}}[{}]", one_of(list), end ? "10m" : "1h");
        queries.push_back({named_part("in_service", "last_over_time(gpuwitness_gpu_in_service" + range + ")"), end});
        if (detail == Detail::kEveryGpu) queries.push_back({"last_over_time(gpuwitness_gpu_info" + range + ")", end});
      }
    }
    for (Answer& answer : prometheus_.ask_each(queries, kFleetTimeout)) {
      for (const Sample& sample : answer.samples) add_recalled_gpu(sample);
    }
  }

  void add_recalled_gpu(const Sample& sample) {
    FleetNode* node = fleet_.find_alike(sample);
    if (node == nullptr || !node->silent) return;
    FleetGpu& gpu = gpu_of(*node, sample);
    if (sample.metric() == "in_service" && sample.value == 0) gpu.in_service = false;
    if (sample.metric() != "in_service" && gpu.model.empty()) describe_gpu(gpu, sample);
  }

  // The very last scrape may be the only one that shows the fault. It can be two minutes after the time that the rules
  // have recorded. This reads the stored points, since the steps of a subquery can miss an agent that lived briefly.
  void find_last_scrapes(const std::vector<FleetNode*>& nodes, const std::vector<std::string>& selectors) {
    std::vector<Prometheus::Query> queries;
    for (size_t i = 0; i < nodes.size(); ++i) {
      const std::optional<Time> roughly = nodes[i]->last_seen;
      const std::string series = "gpuwitness_paused" + selectors[i];
      queries.push_back(roughly ? Prometheus::Query{series + "[4m]", *roughly + 3min}
                                : Prometheus::Query{series + "[1h]"});
    }
    const std::vector<Answer> answers = prometheus_.ask_each(queries, kFleetTimeout);
    for (size_t i = 0; i < nodes.size(); ++i) {
      const std::vector<Sample>& samples = answers[i].samples;
      if (!samples.empty()) nodes[i]->last_seen = std::ranges::max(samples, {}, &Sample::at).at;
    }
  }

  void recall(const std::vector<FleetNode*>& nodes, const std::vector<std::string>& selectors,
              const FleetQuery& query) {
    std::vector<Prometheus::Query> queries;
    queries.reserve(nodes.size());
    for (size_t i = 0; i < nodes.size(); ++i)
      queries.push_back({written(query.promql, selectors[i]), nodes[i]->last_seen.value_or(Time()) + 1ms});
    const std::vector<Answer> answers = prometheus_.ask_each(queries, kFleetTimeout);
    for (size_t i = 0; i < nodes.size(); ++i) {
      for (const Sample& sample : answers[i].samples) {
        if (fleet_.find_alike(sample) == nodes[i]) query.add(*nodes[i], sample);
      }
    }
  }

  const Prometheus& prometheus_;
  FleetBuilder fleet_;
  Answer status_;                                                     // of all answers so far, without their samples
  std::map<const FleetNode*, std::multiset<std::string>> instances_;  // one for each series of gpuwitness_paused
  std::set<const FleetNode*> scraped_lately_;  // the silent nodes that are known by their agents' own labels
  std::map<Target, Sample> down_targets_;      // of any job, with their series "up"
  std::set<std::string> agent_jobs_;
  std::vector<std::string> in_doubt_;             // the nodes of which not every agent says that all is well
  std::vector<std::string> lost_a_broken_agent_;  // the live nodes under whose name an unhealthy agent has gone
  std::vector<Sample> held_;                      // the rules' series for nodes that are not silent
};

}  // namespace

Result<Fleet> read_fleet(const Prometheus& prometheus, Detail detail) {
  auto fleet = FleetReader(prometheus).read(detail);
  if (fleet) word_incidents(*fleet, catalog::Language());
  return fleet;
}

}  // namespace gpuwitness::gateway
