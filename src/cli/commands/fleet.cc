#include "apps/gateway/fleet/fleet_csv.h"
#include "apps/scan/window.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/fleet_setup.h"
#include "cli/fleet_text.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "platform/os/clock.h"

namespace gpuwitness::cli {
namespace {

using gateway::Fleet;

constexpr Duration kUsualTimeline = 28 * 24h;
constexpr Duration kLongestTimeline = 70 * 24h;  // at 10,080 steps; Prometheus's peers refuse many more

bool wants_csv(const Arguments& arguments) { return arguments.is_on(opt::kCsv) || arguments.is_on(opt::kSpreadsheet); }

template <class T, class AsText>
int print_fleet_answer(const Arguments& arguments, const Result<T>& value, AsText as_text) {
  if (!value)
    return report_error(
        {value.error().message + "\n  Check --prometheus, and any token, headers and certificates for it."},
        kExitCannotTell);
  if (arguments.is_on(opt::kJson)) {
    print_json(*value);
  } else if (wants_csv(arguments)) {
    using gateway::CsvReader;
    print(to_csv(*value, arguments.is_on(opt::kSpreadsheet) ? CsvReader::kSpreadsheet : CsvReader::kProgram));
  } else {
    print(as_text(*value));
  }
  if (value->warning.empty()) return 0;
  return report_error({"this may not be all, and nothing is called healthy. Prometheus says: " + value->warning},
                      kExitCannotTell);
}

int show_timeline(const Arguments& arguments, const gateway::Prometheus& prometheus) {
  const Time now = os::now().wall;
  const auto window = scan::parse_window(arguments.text(opt::kSince), "", now);
  if (!window) return report_error(window.error(), kExitWrongCall);
  const std::string uuid = lower(trim(arguments.text(opt::kGpu)));
  if (arguments.is_set(opt::kGpu) && !uuid.starts_with("gpu-"))
    return report_error(
        {"across nodes a GPU is known by its UUID, such as GPU-5f1c...; gpuwitness fleet --csv lists them"},
        kExitWrongCall);
  const gateway::TimelineQuery query{window->since.value_or(now - kUsualTimeline),
                                     sanitize(trim(arguments.text(opt::kJob))),
                                     uuid.empty() ? "" : "GPU-" + sanitize(after(uuid, "-"))};
  if (!uuid.empty() && now - query.since > kLongestTimeline)
    return report_error({"a GPU's history reaches back at most 70 days; give a later --since"}, kExitWrongCall);
  const auto timeline = gateway::read_timeline(prometheus, query);
  if (timeline && !uuid.empty() && timeline->stays.empty() && timeline->warning.empty())
    return report_error(
        {fmt::format("no agent has shown {} since {}; check the UUID", query.uuid, plain_time(query.since))},
        kExitFailed);
  return print_fleet_answer(arguments, timeline, timeline_text);
}

int show_fleet(const Arguments& arguments) {
  if (!arguments.is_set(opt::kPrometheus))
    return report_error({"the fleet is read from Prometheus; add --prometheus URL"}, kExitWrongCall);
  if (arguments.is_on(opt::kJson) && wants_csv(arguments))
    return report_error({"choose --json or --csv"}, kExitWrongCall);
  const bool wants_timeline =
      arguments.is_set(opt::kSince) || arguments.is_set(opt::kJob) || arguments.is_set(opt::kGpu);
  const std::array views = {arguments.is_on(opt::kLosses) || !arguments.operands().empty(), arguments.is_on(opt::kSlow),
                            wants_timeline};
  if (std::ranges::count(views, true) > 1)
    return report_error({"choose one of --losses, --slow and a history (--since, --job, --gpu); the last two take no "
                         "words to filter by"},
                        kExitWrongCall);
  const auto prometheus = prometheus_from(arguments);
  if (!prometheus) return report_error(prometheus.error(), kExitWrongCall);
  if (wants_timeline) return show_timeline(arguments, *prometheus);
  const gateway::Filter filter(join(arguments.operands(), " "));
  if (arguments.is_on(opt::kLosses)) {
    const auto losses = gateway::read_outages(*prometheus).and_then([&](const gateway::Outages& outages) {
      return sum_up(outages, filter, *prometheus);
    });
    return print_fleet_answer(arguments, losses, losses_text);
  }
  if (arguments.is_on(opt::kSlow)) {
    const auto policy = load_policy(arguments);
    if (!policy) return report_error(policy.error(), kExitWrongCall);
    return print_fleet_answer(arguments, gateway::read_ranking(*prometheus, policy->thresholds), ranking_text);
  }
  const bool is_for_a_program = arguments.is_on(opt::kJson) || wants_csv(arguments);
  auto fleet = read_fleet(*prometheus, is_for_a_program ? gateway::Detail::kEveryGpu : filter.detail());
  if (fleet) keep_matching(*fleet, filter);
  return print_fleet_answer(arguments, fleet, [&](const Fleet& all) {
    return fleet_text(all, !filter.empty() || arguments.is_on(opt::kAll));
  });
}

}  // namespace

Command fleet_command() {
  return {.name = "fleet",
          .summary = "Show the nodes that need attention, or what has happened, from Prometheus",
          .options = with_prometheus_options({&opt::kAll, &opt::kSince, &opt::kJob, &opt::kGpu, &opt::kLosses,
                                              &opt::kSlow, &opt::kPolicy, &opt::kCsv, &opt::kSpreadsheet, &opt::kJson}),
          .operands = "[WORD...]",
          .max_operands = 64,
          .run = show_fleet,
          .footer =
              "A node must match each WORD: a name, cluster, state (unhealthy, silent ...), code, model, driver or "
              "id.\n--since, --job and --gpu UUID list incidents and holds; the last two look back 28 days unless "
              "--since is given."};
}

}  // namespace gpuwitness::cli
