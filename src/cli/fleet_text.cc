#include "cli/fleet_text.h"

#include <map>

#include "alerting/notification.h"
#include "apps/tools/name_lists.h"
#include "base/text.h"
#include "cli/describe.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

using gateway::Fleet;
using gateway::FleetNode;
using gateway::Losses;

constexpr size_t kRankedRows = 20;  // more if more are slow

// Whether a healthy GPU is out of service: with its node, by a hold, or until a test.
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

std::string title_in_words(const gateway::FleetIncident& incident) {
  const auto kind = from_name<Kind>(incident.kind);
  return kind ? (incident.drill ? "DRILL " : "") + catalog::title_in_words(*kind, incident.code) : incident.title();
}

// An action's name is short enough for a table. But "none" would hide a remedy that no action names.
std::string advice_on(const gateway::FleetIncident& incident) {
  const bool needs_words = incident.action == name(Action::kNone) && !incident.wording.remedy.empty();
  return needs_words ? fmt::format("{}. {}", incident.wording.summary, incident.wording.remedy)
                     : catalog::Language().call("action", incident.action);
}

// By the reason.
std::map<std::string, std::vector<std::string>> gpus_set_aside(const FleetNode& node) {
  std::map<std::string, std::vector<std::string>> set_aside;
  for (const gateway::FleetGpu& gpu : node.gpus) {
    if (gpu.hold || gpu.awaits_test)
      set_aside[gpu.hold ? "held by " + gpu.hold->who_and_why() : "waiting for a load test"].push_back(
          gpu.index ? std::to_string(*gpu.index) : gpu.pci);
  }
  return set_aside;
}

std::string node_remarks(const FleetNode& node, Time now) {
  std::vector<std::string> parts;
  if (node.replay) parts.emplace_back("REPLAY");
  if (node.seen_through == gateway::SeenThrough::kDcgm) parts.emplace_back("seen through DCGM alone");
  if (node.name_is_shared) parts.emplace_back("more than one agent reports under this name");
  if (node.paused) parts.emplace_back("paused");
  if (node.silent) parts.push_back("silent" + (node.last_seen ? " for " + format_duration(now - *node.last_seen) : ""));
  for (const gateway::FleetIncident& incident : node.incidents) {
    parts.push_back(fmt::format("{} on {}: {}{}", title_in_words(incident), incident_subject(node, incident),
                                advice_on(incident),
                                incident.ack ? fmt::format(" (acknowledged by {})", incident.ack->who_and_why()) : ""));
  }
  for (const auto& [why, gpus] : gpus_set_aside(node)) parts.push_back(fmt::format("GPU {} {}", join(gpus, ", "), why));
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
      "{}, {} silent. GPUs: {} unhealthy (X), {} degraded (!), {} unknown (?), {} healthy but out of service (o), {} "
      "healthy "
      "(.)\n",
      counted(fleet.nodes.size(), "node"), std::ranges::count(fleet.nodes, true, &FleetNode::silent),
      by_health[Health::kUnhealthy], by_health[Health::kDegraded], by_health[Health::kUnknown], out_with_node,
      by_health[Health::kHealthy]);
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

std::string state_in_words(const gateway::TimelineEntry& entry) {
  using State = gateway::TimelineEntry::State;
  const std::string unknown = styled("not known, as its agent fell silent", Style::kYellow);
  if (const auto& hold = entry.hold) {
    if (entry.state == State::kUnknown) return unknown + "; was held by " + hold->who_and_why();
    return (entry.state == State::kOpen ? "held by " : "ended; was held by ") + hold->who_and_why();
  }
  const Incident incident = entry.incident.value_or(Incident());
  if (entry.state == State::kOpen) return incident_state(incident) + (incident.ack ? "" : "; nobody has it");
  return (entry.state == State::kClosed ? incident_state(incident) : unknown) +
         (incident.ack ? "; had been acknowledged by " + incident.ack->who_and_why() : "");
}

}  // namespace

std::string fleet_text(const Fleet& fleet, bool lists_all) {
  if (fleet.nodes.empty()) return "No node matches, or Prometheus scrapes no agent.\n";
  Table table({"NODE", "HEALTH", "GPUS", "WHY"});
  // So many rows would push the others off the screen.
  const auto calm = static_cast<size_t>(std::ranges::count_if(fleet.nodes, &FleetNode::is_calm));
  const bool folds_calm = calm > 0 && !lists_all;
  for (const FleetNode& node : fleet.nodes) {
    if (folds_calm && node.is_calm()) continue;
    std::string marks;
    for (const gateway::FleetGpu& gpu : node.gpus) marks += gpu_mark(gpu);
    marks += styled(std::string(node.unlisted_gpus, '.'), Health::kHealthy);
    table.add({alerting::full_name(node.cluster, node.node), styled(node.health), or_dash(marks),
               node_remarks(node, fleet.at)});
  }
  const std::string rows = folds_calm && calm == fleet.nodes.size() ? "" : "\n" + table.text();
  const std::string rest = fmt::format("\n{} no attention; --all lists them.\n",
                                       calm == 1 ? "1 node needs" : fmt::format("{} nodes need", calm));
  return fleet_totals(fleet) + rows + (folds_calm ? rest : "");
}

std::string losses_text(const Losses& losses) {
  return fmt::format(
             "{:.1f} GPU-hours out of service in {} days, {:.1f} of them while the node was off\n"
             "{:.1f} more on those nodes' other GPUs, while the node was idle or off\n"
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

std::string timeline_text(const gateway::Timeline& timeline) {
  using gateway::TimelineEntry;
  Table stays({"NODE", "PCI", "FROM ABOUT", "TO ABOUT"});
  for (const gateway::Stay& stay : timeline.stays)
    stays.add({alerting::full_name(stay.cluster, stay.node), stay.pci, plain_time(stay.first_seen),
               plain_time(stay.last_seen)});
  Table table({"BEGAN", "NODE", "WHAT", "HIT", "STATE"});
  size_t began = 0;
  for (const TimelineEntry& entry : timeline.entries) {
    const Hold hold = entry.hold.value_or(Hold());
    began += entry.began() >= timeline.since ? 1 : 0;
    table.add({plain_time(entry.began()), alerting::full_name(entry.cluster, entry.node),
               entry.incident ? headline(*entry.incident) : "hold of " + gpu_name(hold.index, hold.pci),
               or_dash(entry.incident ? tools::workload_list(entry.incident->workloads) : ""), state_in_words(entry)});
  }
  const auto count = [&](TimelineEntry::State state) {
    return std::ranges::count(timeline.entries, state, &TimelineEntry::state);
  };
  return fmt::format("Since {}: {} began, {} ended, {} open, {} not known\n", plain_time(timeline.since), began,
                     count(TimelineEntry::State::kClosed), count(TimelineEntry::State::kOpen),
                     count(TimelineEntry::State::kUnknown)) +
         (timeline.stays.empty() ? "" : "\n" + stays.text()) + (timeline.entries.empty() ? "" : "\n" + table.text());
}

}  // namespace gpuwitness::cli
