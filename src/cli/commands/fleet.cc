#include "apps/gateway/fleet.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "cli/command.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

using gateway::Fleet;
using gateway::FleetNode;
using gateway::Losses;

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
  const auto gpu = std::ranges::find(node.gpus, incident.pci, &gateway::FleetGpu::pci);
  if (gpu != node.gpus.end() && gpu->index) return fmt::format("GPU {}", *gpu->index);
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

std::string fleet_text(const Fleet& fleet) {
  if (fleet.nodes.empty()) return "No node matches, or Prometheus scrapes no agent.\n";
  Table table({"NODE", "HEALTH", "GPUS", "WHY"});
  for (const FleetNode& node : fleet.nodes) {
    std::string marks;
    for (const gateway::FleetGpu& gpu : node.gpus) marks += gpu_mark(gpu);
    table.add({node.node, styled(node.health), or_dash(marks), node_remarks(node, fleet.at)});
  }
  return fleet_totals(fleet) + "\n" + table.text();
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
    table.add({or_dash(gpu.uuid), gpu.node, gpu.pci, std::to_string(gpu.times), fmt::format("{:.1f}", gpu.gpu_hours)});
  return "\n" + table.text();
}

std::string fleet_text(const Losses& losses) {
  return fmt::format("{:.1f} GPU-hours out of service in {} days\n", losses.gpu_hours, losses.days) +
         lost_hours_table("CODE", losses.by_code) + lost_hours_table("MODEL", losses.by_model) +
         lost_hours_table("DRIVER", losses.by_driver) + offender_table(losses.repeat_offenders);
}

template <class T>
int print_fleet_answer(const Arguments& arguments, const Result<T>& value) {
  if (!value) return report_error({value.error().message + "\n  Check --prometheus."}, kExitCannotTell);
  if (arguments.is_on(opt::kJson)) {
    print_json(*value);
  } else {
    print(arguments.is_on(opt::kCsv) ? to_csv(*value) : fleet_text(*value));
  }
  return 0;
}

int show_fleet(const Arguments& arguments) {
  if (!arguments.is_set(opt::kPrometheus))
    return report_error({"the fleet is read from Prometheus; add --prometheus URL"}, kExitWrongCall);
  if (arguments.is_on(opt::kJson) && arguments.is_on(opt::kCsv))
    return report_error({"choose --json or --csv"}, kExitWrongCall);
  if (arguments.is_on(opt::kLosses) && !arguments.operands().empty())
    return report_error({"--losses covers the whole fleet, and takes no filter"}, kExitWrongCall);
  const auto url = net::parse_url(arguments.text(opt::kPrometheus));
  if (!url) return report_error({"prometheus: " + url.error().message}, kExitWrongCall);
  if (arguments.is_on(opt::kLosses)) return print_fleet_answer(arguments, gateway::read_losses(*url));
  auto fleet = gateway::read_fleet(*url);
  if (fleet) keep_matching(*fleet, join(arguments.operands(), " "));
  return print_fleet_answer(arguments, fleet);
}

}  // namespace

Command fleet_command() {
  return {
      .name = "fleet",
      .summary = "Show every node and GPU that Prometheus knows, the worst first",
      .options = {&opt::kPrometheus, &opt::kLosses, &opt::kCsv, &opt::kJson, &opt::kConfig, &opt::kLogLevel},
      .operands = "[WORD...]",
      .max_operands = 64,
      .run = show_fleet,
      .footer = "Each WORD must be in a node's name, state (unhealthy, silent ...), incident, model, driver or ids."};
}

}  // namespace gpuwitness::cli
