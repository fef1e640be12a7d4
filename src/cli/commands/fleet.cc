#include "apps/gateway/fleet.h"

#include <algorithm>

#include "base/text.h"
#include "cli/command.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

using gateway::Fleet;
using gateway::FleetNode;
using gateway::Losses;

// A healthy GPU that is out of service for its node's sake.
bool is_held(const gateway::FleetGpu& gpu) { return gpu.health == Health::kHealthy && gpu.in_service == false; }

std::string marks(const FleetNode& node) {
  std::string text;
  for (const auto& gpu : node.gpus)
    text += is_held(gpu) ? styled("o", Style::kYellow)
                         : styled(std::string(1, ".?!X"[static_cast<size_t>(gpu.health)]), gpu.health);
  return or_dash(text);
}

std::string remarks(const FleetNode& node, Time now) {
  std::vector<std::string> parts;
  if (node.replay) parts.emplace_back("REPLAY");
  if (node.paused) parts.emplace_back("paused");
  if (node.silent) parts.push_back("silent" + (node.last_seen ? " for " + format_duration(now - *node.last_seen) : ""));
  for (const auto& one : node.incidents) {
    const auto gpu = std::ranges::find(node.gpus, one.pci, &gateway::FleetGpu::pci);
    const std::string subject = gpu != node.gpus.end() && gpu->index ? fmt::format("GPU {}", *gpu->index)
                                : one.pci.empty()                    ? "the node"
                                                                     : one.pci;
    parts.push_back(fmt::format("{} on {}: {}", one.title(), subject, one.action));
  }
  return join(parts, "; ");
}

std::string to_string(const Fleet& fleet) {
  if (fleet.nodes.empty()) return "No node matches, or Prometheus scrapes no agent.\n";
  Table table({"NODE", "HEALTH", "GPUS", "WHY"});
  std::array<size_t, 4> gpus{};
  size_t held = 0;
  for (const FleetNode& node : fleet.nodes) {
    table.add({node.node, styled(node.health), marks(node), remarks(node, fleet.at)});
    for (const auto& gpu : node.gpus) ++(is_held(gpu) ? held : gpus[static_cast<size_t>(gpu.health)]);
  }
  return fmt::format(
      "{}, {} silent. GPUs: {} unhealthy (X), {} degraded (!), {} unknown (?), {} out with their node (o), {} healthy "
      "(.)\n\n{}",
      counted(fleet.nodes.size(), "node"), std::ranges::count(fleet.nodes, true, &FleetNode::silent), gpus[3], gpus[2],
      gpus[1], held, gpus[0], table.text());
}

std::string to_string(const Losses& losses) {
  std::string text = fmt::format("{:.1f} GPU-hours out of service in {} days\n", losses.gpu_hours, losses.days);
  for (const auto& [by, list] :
       {std::pair{"CODE", &losses.by_code}, {"MODEL", &losses.by_model}, {"DRIVER", &losses.by_driver}}) {
    Table table({by, "GPU-HOURS"});
    for (const auto& one : *list) table.add({or_dash(one.name), fmt::format("{:.1f}", one.gpu_hours)});
    if (!list->empty()) text += "\n" + table.text();
  }
  Table table({"REPEAT OFFENDER", "NODE", "PCI", "TIMES", "GPU-HOURS"});
  for (const auto& one : losses.repeat_offenders)
    table.add({or_dash(one.uuid), one.node, one.pci, std::to_string(one.times), fmt::format("{:.1f}", one.gpu_hours)});
  return losses.repeat_offenders.empty() ? text : text + "\n" + table.text();
}

template <class T>
int show(const Arguments& arguments, const Result<T>& value) {
  if (!value) return report_error({value.error().message + "\n  Check --prometheus."}, kExitCannotTell);
  if (arguments.is_on(opt::kJson)) {
    print_json(*value);
  } else {
    print(arguments.is_on(opt::kCsv) ? to_csv(*value) : to_string(*value));
  }
  return 0;
}

int survey(const Arguments& arguments) {
  if (!arguments.is_set(opt::kPrometheus))
    return report_error({"the fleet is read from Prometheus; add --prometheus URL"}, kExitWrongCall);
  if (arguments.is_on(opt::kJson) && arguments.is_on(opt::kCsv))
    return report_error({"choose --json or --csv"}, kExitWrongCall);
  if (arguments.is_on(opt::kLosses) && !arguments.operands().empty())
    return report_error({"--losses covers the whole fleet, and takes no filter"}, kExitWrongCall);
  const auto url = net::parse_url(arguments.text(opt::kPrometheus));
  if (!url) return report_error({"prometheus: " + url.error().message}, kExitWrongCall);
  if (arguments.is_on(opt::kLosses)) return show(arguments, gateway::read_losses(*url));
  auto fleet = gateway::read_fleet(*url);
  if (fleet) keep_matching(*fleet, join(arguments.operands(), " "));
  return show(arguments, fleet);
}

}  // namespace

Command fleet_command() {
  return {
      .name = "fleet",
      .summary = "Show every node and GPU that Prometheus knows, the worst first",
      .options = {&opt::kPrometheus, &opt::kLosses, &opt::kCsv, &opt::kJson, &opt::kConfig},
      .operands = "[WORD...]",
      .max_operands = 64,
      .run = survey,
      .footer = "Each WORD must be in a node's name, state (unhealthy, silent ...), incident, model, driver or ids."};
}

}  // namespace gpuwitness::cli
