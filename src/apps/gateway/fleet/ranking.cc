#include "apps/gateway/fleet/ranking.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "catalog/slowness.h"
#include "model/workload.h"
#include "platform/os/clock.h"

namespace gpuwitness::gateway {
namespace {

constexpr Duration kRankingTimeout = 60s;

struct Candidate {
  RankedGpu gpu;
  double power_limit = 0;
};

// In each query, {0} lists the labels that tell GPUs apart, {1} is the window, and {2} the series of the busy GPUs.
struct RankingQuery {
  const char* promql;
  void (*add)(Candidate&, const Sample&);
};

constexpr RankingQuery kRankingQueries[] = {
    {"max by ({0}) (quantile_over_time(0.5, gpuwitness_gpu_sm_clock_hertz[{1}])) and on ({0}) {2}",
     [](Candidate& one, const Sample& sample) { one.gpu.clock_mhz = sample.value / 1e6; }},
    {"max by ({0}) (quantile_over_time(0.5, gpuwitness_gpu_power_watts[{1}])) and on ({0}) {2}",
     [](Candidate& one, const Sample& sample) { one.gpu.power_watts = sample.value; }},
    {"max by ({0}) (gpuwitness_gpu_enforced_power_limit_watts) and on ({0}) {2}",
     [](Candidate& one, const Sample& sample) { one.power_limit = std::isfinite(sample.value) ? sample.value : 0; }},
    {"max by ({0}, gpu, uuid, model) (gpuwitness_gpu_info) and on ({0}) {2}",
     [](Candidate& one, const Sample& sample) {
       one.gpu.index = parse_integer<int>(sample.label({"gpu"}));
       one.gpu.uuid = sample.label({"uuid"});
       one.gpu.model = sample.label({"model"});
     }},
    {R"(max by ({0}, workload_namespace, owner_kind, owner) (gpuwitness_gpu_workload{{owner!=""}}) and on ({0}) {2})",
     [](Candidate& one, const Sample& sample) {
       const Workload workload{.namespace_name = sample.label({"workload_namespace"}),
                               .owner_kind = sample.label({"owner_kind"}),
                               .owner = sample.label({"owner"})};
       one.gpu.job = std::max(one.gpu.job, workload.owner_name());
     }},
};

// The median of the others, given all values in rising order.
double median_without(const std::vector<double>& sorted, double own) {
  const auto skipped = static_cast<size_t>(std::ranges::lower_bound(sorted, own) - sorted.begin());
  const auto other = [&](size_t rank) { return sorted[rank < skipped ? rank : rank + 1]; };
  const size_t others = sorted.size() - 1;
  return (other((others - 1) / 2) + other(others / 2)) / 2;
}

// Compares those of the group that have not been compared yet.
void compare_within(const std::vector<RankedGpu*>& group, bool is_job, const catalog::Thresholds& thresholds) {
  if (group.size() < 2) return;
  std::vector<double> clocks;
  std::vector<double> powers;
  for (const RankedGpu* gpu : group) {
    clocks.push_back(gpu->clock_mhz);
    powers.push_back(gpu->power_watts);
  }
  std::ranges::sort(clocks);
  std::ranges::sort(powers);
  for (RankedGpu* gpu : group) {
    if (gpu->peers > 0) continue;
    const catalog::Pace peers{median_without(clocks, gpu->clock_mhz), median_without(powers, gpu->power_watts)};
    gpu->is_compared_within_job = is_job;
    gpu->peers = static_cast<int>(group.size() - 1);
    gpu->clock_ratio = std::round(1000 * gpu->clock_mhz / peers.clock_mhz) / 1000;
    gpu->power_ratio = std::round(1000 * gpu->power_watts / peers.power_watts) / 1000;
    gpu->slow = catalog::is_slow({gpu->clock_mhz, gpu->power_watts}, peers, thresholds);
  }
}

using Candidates = std::map<std::tuple<std::string, Cluster, std::string>, Candidate>;

std::vector<RankedGpu> rank_candidates(Candidates& candidates, const catalog::Thresholds& thresholds) {
  std::map<std::tuple<std::string, double, std::string, std::string>, std::vector<RankedGpu*>> by_job;
  std::map<std::tuple<std::string, double>, std::vector<RankedGpu*>> by_model;
  for (auto& [key, one] : candidates) {
    RankedGpu& gpu = one.gpu;
    const auto is_read = [](double value) { return std::isfinite(value) && value > 0; };
    if (!is_read(gpu.clock_mhz) || !is_read(gpu.power_watts) || gpu.model.empty()) continue;
    by_model[{gpu.model, one.power_limit}].push_back(&gpu);
    if (!gpu.job.empty()) by_job[{gpu.model, one.power_limit, gpu.cluster, gpu.job}].push_back(&gpu);
  }
  for (const auto& [key, group] : by_job) compare_within(group, /*is_job=*/true, thresholds);
  for (const auto& [key, group] : by_model) compare_within(group, /*is_job=*/false, thresholds);

  std::vector<RankedGpu> gpus;
  for (auto& [key, one] : candidates) {
    if (one.gpu.peers > 0) gpus.push_back(std::move(one.gpu));
  }
  std::ranges::stable_sort(gpus, {}, [](const RankedGpu& gpu) { return std::pair(!gpu.slow, gpu.clock_ratio); });
  return gpus;
}

}  // namespace

Result<Ranking> read_ranking(const Prometheus& prometheus, const catalog::Thresholds& thresholds) {
  using catalog::Threshold;
  const catalog::Thresholds usual;  // a ranking is still wanted where the rule is turned off
  const Duration length =
      thresholds.duration(Threshold::kSlowFor).value_or(usual.duration(Threshold::kSlowFor).value_or(0s));
  const double percent =
      thresholds.number(Threshold::kSlowUtilization).value_or(usual.number(Threshold::kSlowUtilization).value_or(0));
  const std::string window = fmt::format("{}ms", length.count());
  const std::string labels = "node" + prometheus.cluster_labels.listed() + ", pci";
  const std::string busy =
      fmt::format("(quantile_over_time(0.2, gpuwitness_gpu_utilization_ratio[{}]) >= {})", window, percent / 100);
  std::vector<Prometheus::Query> queries;
  for (const RankingQuery& query : kRankingQueries)
    queries.push_back({fmt::format(fmt::runtime(query.promql), labels, window, busy)});

  std::vector<Answer> answers = prometheus.ask_each(queries, kRankingTimeout);
  Candidates candidates;
  Answer status;
  for (size_t i = 0; i < answers.size(); ++i) {
    for (const Sample& sample : std::exchange(answers[i].samples, {})) {
      const Cluster cluster = prometheus.cluster_labels.of(sample.labels);
      Candidate& one = candidates[{sample.node(), cluster, sample.label({"pci"})}];
      one.gpu.node = sample.node();
      one.gpu.cluster = name_of(cluster);
      one.gpu.pci = sample.label({"pci"});
      kRankingQueries[i].add(one, sample);
    }
    status.add(answers[i]);
  }
  if (status.failed()) return fail("Prometheus does not answer: {}", status.problem);
  return Ranking{os::now().wall, rank_candidates(candidates, thresholds), status.problem};
}

}  // namespace gpuwitness::gateway
