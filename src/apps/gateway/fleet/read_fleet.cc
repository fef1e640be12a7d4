// Reads the fleet in rounds, since a series for each GPU of a large fleet is too much to read for one view. The first
// round reads a few series for each node, and finds those whose agent says that all is well. The others are then asked
// about by name.
#include <algorithm>
#include <set>

#include "apps/gateway/fleet/dcgm_nodes.h"
#include "apps/gateway/fleet/fleet_queries.h"
#include "apps/gateway/fleet/silent_nodes.h"
#include "apps/gateway/prometheus/promql.h"
#include "base/text.h"
#include "platform/os/clock.h"

namespace gpuwitness::gateway {
namespace {

constexpr size_t kNodesListedInOverview = 300;

class FleetReader {
 public:
  explicit FleetReader(const Prometheus& prometheus) : prometheus_(prometheus), fleet_(prometheus.cluster_labels) {}

  Result<Fleet> read(Detail detail) {
    const std::vector<Sample> dcgm_hosts = read_first_round();
    if (!status_.failed()) read_second_round(detail);
    if (!status_.failed()) status_.add(add_dcgm_nodes(fleet_, prometheus_, dcgm_hosts, kFleetTimeout));
    if (status_.failed()) return fail("Prometheus does not answer: {}", status_.problem);
    recall_silent_nodes(fleet_, prometheus_, scraped_lately_, detail);

    Fleet fleet{.at = os::now().wall, .warning = status_.problem};
    for (const auto& [key, node] : fleet_.worst_first()) fleet.nodes.push_back(std::move(*node));
    return fleet;
  }

 private:
  using Target = std::tuple<std::string, std::string, Cluster>;  // job and instance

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
        {named_part("gone", fill_query(prometheus_,
                                       "count by (node{0}) (last_over_time(gpuwitness_paused[1h]) unless "
                                       "gpuwitness_paused)")),
         named_part("last_seen", "gpuwitness:agent:last_seen < time() - 60"),
         named_part("broken", "gpuwitness:gpu_unhealthy:last_seen > 0 or gpuwitness:node_unhealthy:last_seen > 0"),
         named_part("left_broken",
                    fill_query(prometheus_,
                               R"(count by (node{0}) (last_over_time(gpuwitness_incident{{severity="unhealthy"}}[1h])
                                              unless on (node{0}, instance) gpuwitness_paused))")),
         named_part("retired", "gpuwitness:node:retired"), named_part("no_gpus", "gpuwitness_no_gpus"),
         named_part("had_no_gpus",
                    fill_query(prometheus_, "max by (node{0}) (last_over_time(gpuwitness_no_gpus[2h]))"))},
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
    std::vector<Answer> answers = prometheus_.ask_each(
        {{"timestamp(gpuwitness_paused) and gpuwitness_paused or vector(time())"},
         {silent_nodes_query()},
         {fill_query(prometheus_, "count_values by (node{0}) (\"gpus\", gpuwitness_healthy_node_gpus)")},
         {fill_query(prometheus_, kIncidentsQuery.promql)},
         {fill_query(prometheus_, kReasonsQuery.promql)},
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
      for (const auto& list : lists)
        each.push_back({fill_query(prometheus_, query.promql, "{node=~" + one_of(list) + "}")});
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
    ask_about(unwell, {kHealthQuery, kOutOfServiceQuery});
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
