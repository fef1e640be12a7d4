// Reads the outages of the last four weeks from Prometheus.
//
// gpuwitness_gpu_withdrawn exists only while a GPU is out of service and its node is scraped, so four weeks of it are
// little to read. Its value is when the incident opened. That gives each outage roughly, and small queries about its
// node then give the rest.
#include <algorithm>
#include <set>

#include "apps/gateway/fleet/fleet_builder.h"
#include "apps/gateway/fleet/losses.h"
#include "apps/gateway/prometheus/promql.h"
#include "base/text.h"
#include "platform/os/clock.h"

namespace gpuwitness::gateway {
namespace {

constexpr Duration kLossesTimeout = 1min;
constexpr Duration kPeriod = 24h * 28;
constexpr Duration kRoughStep = 10min;

struct Span {
  Time start{};
  Time end{};

  double hours() const { return seconds(std::max(end - start, Duration(0))) / 3600; }
};

// One GPU under one incident.
struct OutageSeries {
  Sample series;
  std::string node;  // the labels of a selector
  Time opened{};
  Span span;
  Time rough_end{};  // its last sample is within kRoughStep before this
  double off_hours = 0;
  double drained_hours = 0;
};

// For a subquery of at most a thousand steps, and of a minute or more each. VictoriaMetrics refuses very many.
std::string range_of(Span span) {
  const Duration length = std::max<Duration>(span.end - span.start, 1min);
  return fmt::format("[{}s:{}s]", length / 1s, std::max<Duration>(length / 1000, 1min) / 1s);
}

class OutageReader {
 public:
  explicit OutageReader(const Prometheus& prometheus) : prometheus_(prometheus) {}

  Result<Outages> read() {
    find_outages();
    find_ends();
    count_each_minute_once();
    add_node_times();
    Outages outages{.at = now_, .places = find_places()};
    if (status_.failed()) return fail("Prometheus does not answer: {}", status_.problem);
    for (const OutageSeries& outage : outages_) outages.all.push_back(outage_of(outage));
    outages.warning = status_.problem;
    return outages;
  }

 private:
  // Each distinct query is sent once. The GPUs of a node often fail together.
  std::vector<std::vector<Sample>> ask_each(const std::vector<Prometheus::Query>& queries) {
    std::map<std::pair<std::string, std::optional<Time>>, size_t> places;
    std::vector<Prometheus::Query> distinct;
    for (const Prometheus::Query& query : queries) {
      const bool is_new = places.try_emplace({query.promql, query.at}, distinct.size()).second;
      if (is_new) distinct.push_back(query);
    }
    const std::vector<Answer> answers =
        status_.failed() ? std::vector<Answer>(distinct.size()) : prometheus_.ask_each(distinct, kLossesTimeout);
    for (const Answer& answer : answers) status_.add({.coverage = answer.coverage, .problem = answer.problem});
    std::vector<std::vector<Sample>> samples;
    samples.reserve(queries.size());
    for (const Prometheus::Query& query : queries)
      samples.push_back(answers[places.at({query.promql, query.at})].samples);
    return samples;
  }

  void find_outages() {
    // Not "by": in a subquery, some releases of Prometheus lose labels that count_values is to group by.
    const std::string steps = fmt::format(
        R"((count_values without (instance) ("opened", last_over_time(gpuwitness_gpu_withdrawn[{0}s])) * 0 + time()))"
        "[{1}s:{0}s]",
        kRoughStep / 1s, kPeriod / 1s);
    // The steps are multiples of kRoughStep, and the last must not lie before the newest sample.
    const Time last_step = now_ - now_.time_since_epoch() % kRoughStep + kRoughStep;
    const auto found =
        ask_each({{"min_over_time(" + steps + ")", last_step}, {"max_over_time(" + steps + ")", last_step}});
    std::map<Labels, Time> rough_ends;
    for (const Sample& sample : found[1]) rough_ends[sample.labels] = from_unix(sample.value);
    for (const Sample& sample : found[0]) {
      const Time opened = from_unix(std::strtod(sample.label({"opened"}).c_str(), nullptr));
      const Time first_step = from_unix(sample.value);
      const Time rough_end = std::max(rough_ends[sample.labels], first_step);
      outages_.push_back({sample,
                          prometheus_.cluster_labels.matchers(sample.node(), cluster_of(sample)),
                          opened,
                          {std::max({opened, first_step - kRoughStep, now_ - kPeriod}), std::min(rough_end, now_)},
                          rough_end});
    }
    std::ranges::sort(outages_, {}, [](const OutageSeries& outage) { return outage.span.start; });
  }

  Cluster cluster_of(const Sample& sample) const { return prometheus_.cluster_labels.of(sample.labels); }

  // The first time within `span` at which the node was scraped without this outage.
  static Prometheus::Query return_query(const OutageSeries& outage, Span span) {
    const Sample& series = outage.series;
    const std::string gpu = series.label({"own"}) == "true" ? ",pci=" + string_literal(series.label({"pci"})) : "";
    const double after = seconds(std::max(outage.span.start + 1s, outage.rough_end - kRoughStep).time_since_epoch());
    return {fmt::format("min(min_over_time((timestamp(gpuwitness_paused{{{0}}}) > {1:.0f} and gpuwitness_paused{{{0}}} "
                        "unless on () "
                        "abs(gpuwitness_gpu_withdrawn{{{0}{2}}} - {3:.0f}) < 2){4}))",
                        outage.node, after, gpu, seconds(outage.opened.time_since_epoch()), range_of(span)),
            span.end};
  }

  // An outage goes on while its node is off. It ends when the node is back without it, or has been retired.
  void find_ends() {
    std::vector<OutageSeries*> open;
    open.reserve(outages_.size());
    for (OutageSeries& outage : outages_) open.push_back(&outage);
    for (const Duration reach : {Duration(30min), Duration(12h), kPeriod}) {
      std::vector<Prometheus::Query> queries;
      queries.reserve(open.size());
      for (const OutageSeries* outage : open)
        queries.push_back(
            return_query(*outage, {outage->rough_end - kRoughStep, std::min(outage->rough_end + reach, now_)}));
      const auto returns = ask_each(queries);
      std::vector<OutageSeries*> still_open;
      for (size_t i = 0; i < open.size(); ++i) {
        if (returns[i].empty()) {
          still_open.push_back(open[i]);
        } else {
          open[i]->span.end = from_unix(returns[i][0].value);
        }
      }
      open = std::move(still_open);
    }
    end_at_retirement(open);
  }

  // For outages whose node has not come back. The rules hold its alert until it is retired.
  void end_at_retirement(const std::vector<OutageSeries*>& open) {
    std::vector<Prometheus::Query> queries;
    for (const OutageSeries* outage : open) {
      std::string recorded = "node=" + string_literal(outage->series.node());
      for (const auto& [label, value] : cluster_of(outage->series))
        recorded += "," + label + "=" + string_literal(value);
      queries.push_back(
          {fmt::format("count(last_over_time(gpuwitness_paused{{{}}}[{}s]))", outage->node, 2 * kRoughStep / 1s),
           outage->span.end});
      queries.push_back(
          {fmt::format(R"(max(max_over_time((max({{__name__=~"gpuwitness:(gpu|node)_unhealthy:last_seen",)"
                       "{}}} > 0) * 0 + time()){}))",
                       recorded, range_of({outage->rough_end - kRoughStep, now_})),
           now_});
    }
    const auto answers = ask_each(queries);
    for (size_t i = 0; i < open.size(); ++i) {
      const bool can_tell_off_from_on = !answers[2 * i].empty();
      const std::vector<Sample>& held = answers[2 * i + 1];
      if (can_tell_off_from_on)
        open[i]->span.end = held.empty() ? now_ : std::max(open[i]->span.end, from_unix(held[0].value));
    }
  }

  // A minute counts for the first incident behind it.
  void count_each_minute_once() {
    std::map<std::string, Time> counted_until;  // by node and address
    for (OutageSeries& outage : outages_) {
      Time& until = counted_until[outage.node + outage.series.label({"pci"})];
      outage.span.start = std::max(outage.span.start, until);
      until = std::max(until, outage.span.end);
    }
  }

  Outage outage_of(const OutageSeries& outage) const {
    const Sample& series = outage.series;
    Outage result{.node = series.node(),
                  .cluster = name_of(cluster_of(series)),
                  .gpu = {.pci = series.label({"pci"})},
                  .cause = {.kind = series.label({"kind"}),
                            .code = parse_integer<int>(series.label({"code"})),
                            .opened = std::chrono::floor<std::chrono::seconds>(outage.opened)},
                  .is_own_fault = series.label({"own"}) == "true",
                  .gpu_hours = outage.span.hours(),
                  .off_gpu_hours = outage.off_hours,
                  .drained_gpu_hours = outage.drained_hours};
    describe_gpu(result.gpu, series);
    return result;
  }

  // A GPU that keeps failing is often moved. The node that has lost it lists it as missing, and counts last.
  std::map<std::string, Outages::Place> find_places() {
    std::map<std::string, int> outage_counts;
    for (const OutageSeries& outage : outages_) ++outage_counts[outage.series.label({"uuid"})];
    std::vector<std::string> uuids;
    for (const auto& [uuid, count] : outage_counts) {
      if (count > 1 && !uuid.empty()) uuids.push_back(uuid);
    }
    std::vector<Prometheus::Query> queries;
    for (const std::vector<std::string>& list : in_lists(uuids)) {
      queries.push_back(
          {fmt::format("gpuwitness_gpu_info{{uuid=~{0}}} * 0 unless on (node, pci) "
                       R"(gpuwitness_incident{{kind="missing"}} or gpuwitness_gpu_info{{uuid=~{0}}} * 0 - 1)",
                       one_of(list))});
    }
    std::map<std::string, Outages::Place> places;
    for (std::vector<Sample>& samples : ask_each(queries)) {
      std::ranges::sort(samples, {}, &Sample::value);
      for (const Sample& sample : samples)
        places[sample.label({"uuid"})] = {sample.node(), name_of(cluster_of(sample)), sample.label({"pci"})};
    }
    return places;
  }

  // A time in which the same GPUs of a node were out.
  struct Stretch {
    std::string node;
    Span span;
    std::vector<OutageSeries*> outages;
  };

  std::vector<Stretch> stretches() {
    std::map<std::string, std::vector<OutageSeries*>> by_node;
    for (OutageSeries& outage : outages_) by_node[outage.node].push_back(&outage);
    std::vector<Stretch> all;
    for (const auto& [node, outages] : by_node) {
      std::set<Time> edges;
      for (const OutageSeries* outage : outages) edges.insert({outage->span.start, outage->span.end});
      for (auto start = edges.begin(), end = std::next(start); end != edges.end(); start = end++) {
        Stretch stretch{node, {*start, *end}};
        for (OutageSeries* outage : outages) {
          if (outage->span.start <= *start && outage->span.end >= *end) stretch.outages.push_back(outage);
        }
        if (!stretch.outages.empty() && *end - *start >= 1min) all.push_back(std::move(stretch));
      }
    }
    return all;
  }

  // For what share of each stretch the node was on, and for what share one of its other GPUs worked.
  void add_node_times() {
    const std::vector<Stretch> all = stretches();
    std::vector<Prometheus::Query> queries;
    for (const Stretch& stretch : all) {
      const auto share_of = [&](std::string_view part, const std::string& condition) {
        return named_part(
            part, fmt::format("avg_over_time((({}) * 0 + 1 or vector(0)){})", condition, range_of(stretch.span)));
      };
      std::vector<std::string> addresses;
      addresses.reserve(stretch.outages.size());
      for (const OutageSeries* outage : stretch.outages) addresses.push_back(outage->series.label({"pci"}));
      const std::string others = fmt::format("{},pci!~{}", stretch.node, one_of(addresses));
      queries.push_back(
          {share_of("on", fmt::format("max(gpuwitness_paused{{{0}}}) or max(gpuwitness_gpu_withdrawn{{{0}}})",
                                      stretch.node)) +
               " or " +
               share_of("working", fmt::format("max(gpuwitness_gpu_utilization_ratio{{{0}}}) > 0 or "
                                               "max(gpuwitness_gpu_workload{{{0}}})",
                                               others)),
           stretch.span.end});
      // It may have been off from the stretch's start, so this looks back.
      const std::string count =
          fmt::format("count(count by (pci) (last_over_time(gpuwitness_gpu_info{{{}}}[1h])))", others);
      queries.push_back(
          {count, stretch.span.start + std::min<Duration>(stretch.span.end - stretch.span.start, kRoughStep)});
    }
    const auto answers = ask_each(queries);
    for (size_t i = 0; i < all.size(); ++i) {
      const double hours = all[i].span.hours();
      const double other_gpus = answers[2 * i + 1].empty() ? 0 : answers[2 * i + 1][0].value;
      for (const Sample& share : answers[2 * i]) {
        const double missing_hours = hours * (1 - share.value);
        share_out(missing_hours, share.metric(), other_gpus, all[i].outages);
      }
    }
  }

  static void share_out(double missing_hours, std::string_view part, double other_gpus,
                        const std::vector<OutageSeries*>& outages) {
    for (OutageSeries* outage : outages) {
      if (part == "on") outage->off_hours += missing_hours;
      if (part == "working") outage->drained_hours += missing_hours * other_gpus / static_cast<double>(outages.size());
    }
  }

  const Prometheus& prometheus_;
  const Time now_ = os::now().wall;
  std::vector<OutageSeries> outages_;  // by their start
  Answer status_;                      // of all answers so far, without their samples
};

}  // namespace

Result<Outages> read_outages(const Prometheus& prometheus) { return OutageReader(prometheus).read(); }

}  // namespace gpuwitness::gateway
