#include "apps/gateway/fleet/fleet.h"

#include <algorithm>
#include <map>

#include "alerting/notification.h"
#include "apps/gateway/fleet/ranking.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/fleet_setup.h"
#include "cli/setup.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

using gateway::Fleet;
using gateway::FleetNode;
using gateway::Losses;

constexpr size_t kMaxCalmRows = 40;
constexpr size_t kRankedRows = 20;  // more if more are slow

// Whether a healthy GPU is out of service because of a fault of its node.
bool is_out_with_node(const gateway::FleetGpu& gpu) {
  return gpu.health == Health::kHealthy && !gpu.in_service.value_or(true);
}

// The one character that stands for a GPU.
std::string gpu_mark(const gateway::FleetGpu& gpu) {
  if (is_out_with_node(gpu)) return styled("o", Style::kYellow);
  switch (gpu.health) {
    case Health::kHealthy:
      return styled(".", gpu.health);
    case Health::kDegraded:
      return styled("!", gpu.health);
    case Health::kUnhealthy:
      return styled("X", gpu.health);
    case Health::kUnknown:
      break;
  }
  return styled("?", gpu.health);
}

std::string incident_subject(const FleetNode& node, const gateway::FleetIncident& incident) {
  if (incident.index) return fmt::format("GPU {}", *incident.index);
  const auto gpu = std::ranges::find(node.gpus, incident.pci, &gateway::FleetGpu::pci);
  if (!incident.pci.empty() && gpu != node.gpus.end() && gpu->index) return fmt::format("GPU {}", *gpu->index);
  return incident.pci.empty() ? "the node" : incident.pci;
}

// An action's name is short enough for a table. But "none" would hide a remedy that no action names.
std::string advice_on(const gateway::FleetIncident& incident) {
  const bool needs_words = incident.action == name(Action::kNone) && !incident.wording.remedy.empty();
  return needs_words ? fmt::format("{}. {}", incident.wording.summary, incident.wording.remedy) : incident.action;
}

std::string node_remarks(const FleetNode& node, Time now) {
  std::vector<std::string> parts;
  if (node.replay) parts.emplace_back("REPLAY");
  if (node.seen_through == gateway::SeenThrough::kDcgm) parts.emplace_back("seen through DCGM alone");
  if (node.name_is_shared) parts.emplace_back("more than one agent reports under this name");
  if (node.paused) parts.emplace_back("paused");
  if (node.silent) parts.push_back("silent" + (node.last_seen ? " for " + format_duration(now - *node.last_seen) : ""));
  for (const gateway::FleetIncident& incident : node.incidents)
    parts.push_back(
        fmt::format("{} on {}: {}", incident.title(), incident_subject(node, incident), advice_on(incident)));
  return join(parts, "; ");
}

// The counts, which are also the legend of the marks.
std::string fleet_totals(const Fleet& fleet) {
  std::map<Health, size_t> by_health;
  size_t out_with_node = 0;
  for (const FleetNode& node : fleet.nodes) {
    by_health[Health::kHealthy] += node.unlisted_gpus;
    for (const gateway::FleetGpu& gpu : node.gpus) {
      if (is_out_with_node(gpu)) {
        ++out_with_node;
      } else {
        ++by_health[gpu.health];
      }
    }
  }
  return fmt::format(
      "{}, {} silent. GPUs: {} unhealthy (X), {} degraded (!), {} unknown (?), {} out with their node (o), {} healthy "
      "(.)\n",
      counted(fleet.nodes.size(), "node"), std::ranges::count(fleet.nodes, true, &FleetNode::silent),
      by_health[Health::kUnhealthy], by_health[Health::kDegraded], by_health[Health::kUnknown], out_with_node,
      by_health[Health::kHealthy]);
}

std::string fleet_text(const Fleet& fleet, bool is_filtered) {
  if (fleet.nodes.empty()) return "No node matches, or Prometheus scrapes no agent.\n";
  Table table({"NODE", "HEALTH", "GPUS", "WHY"});
  // So many rows would push the others off the screen.
  const auto calm = static_cast<size_t>(std::ranges::count_if(fleet.nodes, &FleetNode::is_calm));
  const bool folds_calm = calm > kMaxCalmRows && !is_filtered;
  for (const FleetNode& node : fleet.nodes) {
    if (folds_calm && node.is_calm()) continue;
    std::string marks;
    for (const gateway::FleetGpu& gpu : node.gpus) marks += gpu_mark(gpu);
    marks += styled(std::string(node.unlisted_gpus, '.'), Health::kHealthy);
    table.add({alerting::full_name(node.cluster, node.node), styled(node.health), or_dash(marks),
               node_remarks(node, fleet.at)});
  }
  const std::string rows = folds_calm && calm == fleet.nodes.size() ? "" : "\n" + table.text();
  const std::string rest =
      fmt::format("\n{} are healthy. To list them, add the word healthy.\n", counted(calm, "node"));
  return fleet_totals(fleet) + rows + (folds_calm ? rest : "");
}

std::string lost_hours_table(const std::string& grouped_by, const std::vector<gateway::LostHours>& groups) {
  if (groups.empty()) return "";
  Table table({grouped_by, "GPU-HOURS"});
  for (const gateway::LostHours& group : groups)
    table.add({or_dash(group.name), fmt::format("{:.1f}", group.gpu_hours)});
  return "\n" + table.text();
}

std::string offender_table(const std::vector<gateway::Offender>& offenders) {
  if (offenders.empty()) return "";
  Table table({"REPEAT OFFENDER", "NODE", "PCI", "TIMES", "GPU-HOURS"});
  for (const gateway::Offender& gpu : offenders)
    table.add({or_dash(gpu.uuid), alerting::full_name(gpu.cluster, gpu.node), gpu.pci, std::to_string(gpu.times),
               fmt::format("{:.1f}", gpu.gpu_hours)});
  return "\n" + table.text();
}

std::string losses_text(const Losses& losses) {
  return fmt::format(
             "{:.1f} GPU-hours out of service in {} days, {:.1f} of them while the node was off\n"
             "{:.1f} more on those nodes' other GPUs, while the node was drained or off\n"
             "Nodes without an agent are not counted.\n",
             losses.gpu_hours, losses.days, losses.off_gpu_hours, losses.drained_gpu_hours) +
         lost_hours_table("CODE", losses.by_code) + lost_hours_table("MODEL", losses.by_model) +
         lost_hours_table("DRIVER", losses.by_driver) + offender_table(losses.repeat_offenders);
}

std::string ranking_text(const gateway::Ranking& ranking) {
  if (ranking.gpus.empty()) return "No GPU has been busy beside a busy peer in the last minutes.\n";
  const auto slow = static_cast<size_t>(std::ranges::count_if(ranking.gpus, &gateway::RankedGpu::slow));
  const size_t rows = std::min(ranking.gpus.size(), std::max(slow, kRankedRows));
  Table table({"NODE", "GPU", "CLOCK", "POWER", "AGAINST", ""});
  for (const gateway::RankedGpu& gpu : std::span(ranking.gpus).first(rows)) {
    table.add({alerting::full_name(gpu.cluster, gpu.node), gpu.index ? std::to_string(*gpu.index) : gpu.pci,
               fmt::format("{:.0f} MHz, {:.0f}%", gpu.clock_mhz, 100 * gpu.clock_ratio),
               fmt::format("{:.0f} W, {:.0f}%", gpu.power_watts, 100 * gpu.power_ratio),
               gpu.is_compared_within_job ? fmt::format("{} of {}", counted(gpu.peers, "other"), gpu.job)
                                          : fmt::format("{} other {}", gpu.peers, gpu.model),
               gpu.slow ? styled("slow", Style::kYellow) : ""});
  }
  const std::string rest = rows < ranking.gpus.size() ? "\n--csv and --json list all.\n" : "";
  return fmt::format("{} slow of {}. Percentages are of the peers' median.\n\n{}{}", slow,
                     counted(ranking.gpus.size(), "busy GPU"), table.text(), rest);
}

template <class T, class AsText>
int print_fleet_answer(const Arguments& arguments, const Result<T>& value, AsText as_text) {
  if (!value)
    return report_error(
        {value.error().message + "\n  Check --prometheus, and any token, headers and certificates for it."},
        kExitCannotTell);
  if (arguments.is_on(opt::kJson)) {
    print_json(*value);
  } else {
    print(arguments.is_on(opt::kCsv) ? to_csv(*value) : as_text(*value));
  }
  if (value->warning.empty()) return 0;
  return report_error({"this may not be all, and nothing is called healthy. Prometheus says: " + value->warning},
                      kExitCannotTell);
}

int show_fleet(const Arguments& arguments) {
  if (!arguments.is_set(opt::kPrometheus))
    return report_error({"the fleet is read from Prometheus; add --prometheus URL"}, kExitWrongCall);
  if (arguments.is_on(opt::kJson) && arguments.is_on(opt::kCsv))
    return report_error({"choose --json or --csv"}, kExitWrongCall);
  if (arguments.is_on(opt::kLosses) && arguments.is_on(opt::kSlow))
    return report_error({"choose --losses or --slow"}, kExitWrongCall);
  for (const SwitchOption* view : {&opt::kLosses, &opt::kSlow}) {
    if (arguments.is_on(*view) && !arguments.operands().empty())
      return report_error({fmt::format("--{} covers the whole fleet, and takes no filter", view->name)},
                          kExitWrongCall);
  }
  const auto prometheus = prometheus_from(arguments);
  if (!prometheus) return report_error(prometheus.error(), kExitWrongCall);
  if (arguments.is_on(opt::kLosses))
    return print_fleet_answer(arguments, gateway::read_losses(*prometheus), losses_text);
  if (arguments.is_on(opt::kSlow)) {
    const auto policy = load_policy(arguments);
    if (!policy) return report_error(policy.error(), kExitWrongCall);
    return print_fleet_answer(arguments, gateway::read_ranking(*prometheus, policy->thresholds), ranking_text);
  }
  const std::string filter = join(arguments.operands(), " ");
  const bool is_for_a_program = arguments.is_on(opt::kJson) || arguments.is_on(opt::kCsv);
  auto fleet = read_fleet(*prometheus, is_for_a_program ? gateway::Detail::kEveryGpu : gateway::detail_for(filter));
  if (fleet && !filter.empty()) keep_matching(*fleet, filter);
  return print_fleet_answer(arguments, fleet, [&](const Fleet& all) { return fleet_text(all, !filter.empty()); });
}

}  // namespace

Command fleet_command() {
  return {.name = "fleet",
          .summary = "Show every node and GPU that Prometheus knows, the worst first",
          .options = with_prometheus_options({&opt::kLosses, &opt::kSlow, &opt::kPolicy, &opt::kCsv, &opt::kJson}),
          .operands = "[WORD...]",
          .max_operands = 64,
          .run = show_fleet,
          .footer =
              "Each WORD must be in a node's name, cluster, state (unhealthy, silent ...), incident, model, driver or "
              "ids."};
}

}  // namespace gpuwitness::cli
