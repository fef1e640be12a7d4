// The GPU-hours that the fleet lost in the last four weeks, and the GPUs that failed more than once.
//
// gpuwitness_gpu_withdrawn exists only while a GPU is out of service and its node is scraped, so four weeks of it are
// little to read. Its value is when the incident opened. That gives each outage roughly, and small queries about its
// node then give the rest.
#include <algorithm>
#include <set>

#include "apps/gateway/fleet/fleet.h"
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
struct Outage {
  Sample series;
  std::string node;  // the labels of a selector
  Time opened{};
  Span span;
  Time rough_end{};  // its last sample is within kRoughStep before this
};

// For a subquery of at most a thousand steps, and of a minute or more each. VictoriaMetrics refuses very many.
std::string range_of(Span span) {
  const Duration length = std::max<Duration>(span.end - span.start, 1min);
  return fmt::format("[{}s:{}s]", length / 1s, std::max<Duration>(length / 1000, 1min) / 1s);
}

void add_hours(std::vector<LostHours>& list, const std::string& name, double hours) {
  auto entry = std::ranges::find(list, name, &LostHours::name);
  if (entry == list.end()) entry = list.insert(list.end(), LostHours{name});
  entry->gpu_hours += hours;
}

class LossesReader {
 public:
  explicit LossesReader(const Prometheus& prometheus) : prometheus_(prometheus) {}

  Result<Losses> read() {
    find_outages();
    find_ends();
    Losses losses{.at = now_};
    add_outages(losses);
    add_node_times(losses);
    if (status_.failed()) return fail("Prometheus does not answer: {}", status_.problem);
    losses.warning = status_.problem;
    return losses;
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
    std::ranges::sort(outages_, {}, [](const Outage& outage) { return outage.span.start; });
  }

  Cluster cluster_of(const Sample& sample) const { return prometheus_.cluster_labels.of(sample.labels); }

  // The first time within `span` at which the node was scraped without this outage.
  static Prometheus::Query return_query(const Outage& outage, Span span) {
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
    std::vector<Outage*> open;
    open.reserve(outages_.size());
    for (Outage& outage : outages_) open.push_back(&outage);
    for (const Duration reach : {Duration(30min), Duration(12h), kPeriod}) {
      std::vector<Prometheus::Query> queries;
      queries.reserve(open.size());
      for (const Outage* outage : open)
        queries.push_back(
            return_query(*outage, {outage->rough_end - kRoughStep, std::min(outage->rough_end + reach, now_)}));
      const auto returns = ask_each(queries);
      std::vector<Outage*> still_open;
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
  void end_at_retirement(const std::vector<Outage*>& open) {
    std::vector<Prometheus::Query> queries;
    for (const Outage* outage : open) {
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

  void add_outages(Losses& losses) {
    std::map<std::string, Time> counted_until;                              // by node and address
    std::map<std::string, std::pair<Offender, std::set<int64_t>>> devices;  // with when their own incidents opened
    for (Outage& outage : outages_) {
      const Sample& series = outage.series;
      const std::string slot = outage.node + series.label({"pci"});
      // Each minute counts once, for the first incident behind it.
      outage.span.start = std::max(outage.span.start, counted_until[slot]);
      counted_until[slot] = std::max(counted_until[slot], outage.span.end);
      const double hours = outage.span.hours();
      const FleetIncident cause{.kind = series.label({"kind"}), .code = parse_integer<int>(series.label({"code"}))};
      losses.gpu_hours += hours;
      add_hours(losses.by_code, cause.title(), hours);
      add_hours(losses.by_model, series.label({"model"}), hours);
      add_hours(losses.by_driver, series.label({"driver"}), hours);

      const std::string uuid = series.label({"uuid"});
      auto& [device, incidents] = devices[uuid.empty() ? slot : uuid];
      // A fault of the whole node counts against no GPU.
      if (series.label({"own"}) == "true") incidents.insert(outage.opened.time_since_epoch() / 1s);
      device = {series.node(),
                series.label({"pci"}),
                uuid,
                static_cast<int>(incidents.size()),
                device.gpu_hours + hours,
                name_of(cluster_of(series))};
    }
    for (auto& [key, device] : devices) {
      if (device.first.times > 1) losses.repeat_offenders.push_back(std::move(device.first));
    }
    for (auto* list : {&losses.by_code, &losses.by_model, &losses.by_driver})
      std::ranges::stable_sort(*list, std::greater(), &LostHours::gpu_hours);
    std::ranges::stable_sort(losses.repeat_offenders, std::greater(),
                             [](const Offender& device) { return std::pair(device.times, device.gpu_hours); });
  }

  // A time in which the same GPUs of a node were out.
  struct Stretch {
    std::string node;
    Span span;
    std::vector<std::string> addresses;
  };

  std::vector<Stretch> stretches() const {
    std::map<std::string, std::vector<const Outage*>> by_node;
    for (const Outage& outage : outages_) by_node[outage.node].push_back(&outage);
    std::vector<Stretch> all;
    for (const auto& [node, outages] : by_node) {
      std::set<Time> edges;
      for (const Outage* outage : outages) edges.insert({outage->span.start, outage->span.end});
      for (auto start = edges.begin(), end = std::next(start); end != edges.end(); start = end++) {
        Stretch stretch{node, {*start, *end}};
        for (const Outage* outage : outages) {
          if (outage->span.start <= *start && outage->span.end >= *end)
            stretch.addresses.push_back(outage->series.label({"pci"}));
        }
        if (!stretch.addresses.empty() && *end - *start >= 1min) all.push_back(std::move(stretch));
      }
    }
    return all;
  }

  // For what share of each stretch the node was on, and for what share one of its other GPUs worked.
  void add_node_times(Losses& losses) {
    const std::vector<Stretch> all = stretches();
    std::vector<Prometheus::Query> queries;
    for (const Stretch& stretch : all) {
      const auto share_of = [&](std::string_view part, const std::string& condition) {
        return named_part(
            part, fmt::format("avg_over_time((({}) * 0 + 1 or vector(0)){})", condition, range_of(stretch.span)));
      };
      const std::string others = fmt::format("{},pci!~{}", stretch.node, one_of(stretch.addresses));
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
        if (share.metric() == "on")
          losses.off_gpu_hours += missing_hours * static_cast<double>(all[i].addresses.size());
        if (share.metric() == "working") losses.drained_gpu_hours += missing_hours * other_gpus;
      }
    }
  }

  const Prometheus& prometheus_;
  const Time now_ = os::now().wall;
  std::vector<Outage> outages_;  // by their start
  Answer status_;                // of all answers so far, without their samples
};

}  // namespace

Result<Losses> read_losses(const Prometheus& prometheus) { return LossesReader(prometheus).read(); }

}  // namespace gpuwitness::gateway
