#include "apps/gateway/fleet/silent_nodes.h"

#include "apps/gateway/fleet/fleet_queries.h"
#include "apps/gateway/prometheus/promql.h"

namespace gpuwitness::gateway {
namespace {

constexpr size_t kMaxSilentNodesRecalled = 50;

class SilentNodeReader {
 public:
  SilentNodeReader(FleetBuilder& fleet, const Prometheus& prometheus, const std::set<const FleetNode*>& scraped_lately)
      : fleet_(fleet), prometheus_(prometheus), scraped_lately_(scraped_lately) {}

  void recall_details() {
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
  void recall_gpus(Detail detail) {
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

 private:
  // A node that only the rules remember can have labels from the ruler, which its agent's series lack.
  std::string selector_for(const FleetBuilder::Key& key, const FleetNode& node) const {
    if (scraped_lately_.contains(&node)) return "{" + prometheus_.cluster_labels.matchers(key.first, key.second) + "}";
    std::string selector = "{node=" + string_literal(key.first);
    for (const auto& [label, value] : key.second) selector += fmt::format(",{}=~{}", label, one_of({value, ""}));
    return selector + "}";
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
      queries.push_back(
          {fill_query(prometheus_, query.promql, selectors[i]), nodes[i]->last_seen.value_or(Time()) + 1ms});
    const std::vector<Answer> answers = prometheus_.ask_each(queries, kFleetTimeout);
    for (size_t i = 0; i < nodes.size(); ++i) {
      for (const Sample& sample : answers[i].samples) {
        if (fleet_.find_alike(sample) == nodes[i]) query.add(*nodes[i], sample);
      }
    }
  }

  FleetBuilder& fleet_;
  const Prometheus& prometheus_;
  const std::set<const FleetNode*>& scraped_lately_;
};

}  // namespace

void recall_silent_nodes(FleetBuilder& fleet, const Prometheus& prometheus,
                         const std::set<const FleetNode*>& scraped_lately, Detail detail) {
  SilentNodeReader reader(fleet, prometheus, scraped_lately);
  reader.recall_details();
  reader.recall_gpus(detail);
}

}  // namespace gpuwitness::gateway
