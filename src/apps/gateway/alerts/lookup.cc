#include "apps/gateway/alerts/lookup.h"

#include <algorithm>
#include <set>

#include "apps/gateway/prometheus/promql.h"
#include "base/text.h"

namespace gpuwitness::gateway {
namespace {

constexpr Duration kCurrentTimeout = 5s;
constexpr Duration kDetailTimeout = 2s;
constexpr Duration kHistoryTimeout = 8s;

// One query, so that all of the answer is of one moment.
std::string current_series(const std::vector<std::string>& nodes) {
  const std::string names = one_of(nodes);
  return fmt::format(
      R"({{__name__=~"gpuwitness_(paused|replay|node_health|gpu_health|gpu_info|gpu_held|gpu_untested|gpu_workload|)"
      R"(incident|)"
      R"x(incident_opened|incident_closed|incident_reason|incident_workload)",node=~{}}} or {} or {})x",
      names,
      named_part(kSampledAt, fmt::format(R"(timestamp({{__name__=~"gpuwitness_(node|gpu)_health",node=~{}}}))", names)),
      named_part("gpuwitness_node_renamed", "gpuwitness_node_renamed"));
}

// The values of these series are times that only grow, so the last is the latest.
std::string past_series(const std::vector<std::string>& nodes, Duration look_back) {
  return fmt::format(
      R"(last_over_time({{__name__=~"gpuwitness_(gpu_info|incident|incident_opened|incident_reason|incident_closed|)"
      R"x(incident_closed_reason)",node=~{}}}[{}s]))x",
      one_of(nodes), look_back / 1s);
}

Answer ask_dcgm(const Prometheus& prometheus, const Lookup& lookup) {
  std::vector<Prometheus::Query> queries;
  for (const std::string_view label : {"Hostname", "hostname"}) {
    const std::string nodes = fmt::format("{}=~{}", label, one_of(lookup.nodes));
    queries.push_back({fmt::format(R"x({{__name__=~"DCGM_FI_DEV_(GPU_TEMP|GPU_UTIL|POWER_USAGE)",{}}})x", nodes)});
    if (!lookup.wants_dcgm) continue;
    const std::string moves = fmt::format(
        "max_over_time(DCGM_FI_DEV_POWER_USAGE{{{0}}}[2m]) > min_over_time(DCGM_FI_DEV_POWER_USAGE{{{0}}}[2m])", nodes);
    queries.push_back({named_part(kPowerMoves, moves)});
  }
  return prometheus.ask_all(queries, lookup.wants_dcgm ? kCurrentTimeout : kDetailTimeout);
}

// The distinct values that the samples have for the first of these labels. Few enough to fit a query.
std::vector<std::string> values_of(const std::vector<Sample>& samples, std::initializer_list<const char*> labels) {
  std::set<std::string> values;
  for (const Sample& sample : samples) values.insert(sample.label(labels));
  values.erase("");
  const auto lists = in_lists({values.begin(), values.end()});
  return lists.empty() ? std::vector<std::string>() : lists.front();
}

std::vector<Sample> ask_owners(const Prometheus& prometheus, const Facts& facts) {
  const std::string cluster = prometheus.cluster_labels.listed();
  std::vector<Prometheus::Query> queries;
  if (const auto namespaces = values_of(facts.current.samples, {"workload_namespace"}); !namespaces.empty()) {
    queries.push_back({named_part(
        kOwnersPods,
        fmt::format("count by (workload_namespace, owner_kind, owner{0}) (count by (workload_namespace, "
                    "owner_kind, owner, workload_pod{0}) (gpuwitness_gpu_workload{{workload_namespace=~{1}}}))",
                    cluster, one_of(namespaces)))});
  }
  if (const auto namespaces = values_of(facts.dcgm.samples, {"exported_namespace", "namespace"}); !namespaces.empty()) {
    queries.push_back({named_part(
        kDcgmPod, fmt::format("count by (namespace, pod, exported_namespace, exported_pod{0}) (DCGM_FI_DEV_GPU_TEMP"
                              "{{namespace=~{1}}} or DCGM_FI_DEV_GPU_TEMP{{exported_namespace=~{1}}})",
                              cluster, one_of(namespaces)))});
  }
  Answer answer = prometheus.ask_all(queries, kDetailTimeout);
  return answer.coverage == Coverage::kComplete ? std::move(answer.samples) : std::vector<Sample>();
}

bool each_names_its_pods(const std::vector<std::string>& nodes, const std::vector<Sample>& samples) {
  std::set<std::string> with_pods;
  for (const Sample& sample : samples) {
    if (sample.metric() == "gpuwitness_gpu_workload") with_pods.insert(sample.node());
  }
  return std::ranges::all_of(nodes, [&](const std::string& node) { return with_pods.contains(node); });
}

}  // namespace

Facts look_up(const Prometheus& prometheus, Lookup lookup) {
  Facts facts;
  if (!lookup.uuids.empty()) {
    const std::string promql = fmt::format("last_over_time(gpuwitness_gpu_info{{uuid=~{}}}[1d])", one_of(lookup.uuids));
    facts.traced = prometheus.ask(promql, kDetailTimeout).samples;
    for (std::string& node : values_of(facts.traced, {"node"})) {
      if (std::ranges::count(lookup.nodes, node) == 0) lookup.nodes.push_back(std::move(node));
    }
  }
  facts.current = prometheus.ask(current_series(lookup.nodes), kCurrentTimeout);
  if (facts.current.failed()) return facts;

  // After the current series, so that it has every close that those imply.
  if (lookup.look_back) facts.history = prometheus.ask(past_series(lookup.nodes, *lookup.look_back), kHistoryTimeout);
  if (lookup.wants_dcgm || (lookup.wants_impact && !each_names_its_pods(lookup.nodes, facts.current.samples)))
    facts.dcgm = ask_dcgm(prometheus, lookup);
  if (lookup.wants_impact) facts.owners = ask_owners(prometheus, facts);
  return facts;
}

}  // namespace gpuwitness::gateway
