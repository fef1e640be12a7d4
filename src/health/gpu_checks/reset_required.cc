// The driver asks for a reset of a GPU, or for a reboot.
#include <algorithm>

#include "health/gpu_checks/check.h"
#include "health/gpu_checks/recovery.h"

namespace gpuwitness::health {
namespace {

// What the driver asks for, for each GPU that it answers for.
std::vector<std::optional<Action>> all_demands(const State& state) {
  std::vector<std::optional<Action>> demands;
  for (const Slot& slot : state.slots) {
    if (slot.live.answered_at && !slot.passed_through)
      demands.push_back(demanded_recovery(slot.live.readings, ProbeStatus::kAnswered));
  }
  return demands;
}

// After one GPU fails, the driver can tell all of them to reboot. That is one fault of the node, and no GPU's.
bool all_demand_reboot(const State& state) {
  const auto demands = all_demands(state);
  const auto is_reboot = [](std::optional<Action> demand) { return demand == Action::kReboot; };
  return state.slots.size() > 1 && !demands.empty() && std::ranges::all_of(demands, is_reboot);
}

bool is_demand_of_node(const GpuView& gpu) {
  if (gpu.probe_status == ProbeStatus::kNeedsReset) return false;
  const bool node_has_incident = std::ranges::any_of(
      gpu.state.open, [](const Incident& incident) { return incident.kind == Kind::kResetRequired && !incident.pci; });
  return node_has_incident || all_demand_reboot(gpu.state);
}

Verdict judge_reset_required(const GpuView& gpu) {
  const std::optional<Action> demand = demanded_recovery(gpu.readings, gpu.probe_status);
  if (!demand) return Verdict::no_evidence();
  if (*demand == Action::kNone) return Verdict::clear();
  if (*demand == Action::kReboot && is_demand_of_node(gpu)) return Verdict::no_evidence();

  Fault fault{.reason = "gpu_needs_reset",
              .severity = Health::kUnhealthy,
              .action = *demand,
              .evidence = "nvidia-smi says that it requires a reset"};
  if (*demand == Action::kReboot) fault.reason = "gpu_needs_reboot";
  if (gpu.readings.recovery_action().value_or(RecoveryAction::kNone) != RecoveryAction::kNone)
    fault.evidence = "nvidia-smi gives the recovery action " + to_string(gpu.readings[Field::kRecoveryAction]);
  return Verdict::fault(std::move(fault));
}

Verdict judge_reboot_demand(const NodeView& node) {
  if (all_demand_reboot(node.state)) {
    return Verdict::fault({
        .reason = "node_needs_reboot",
        .severity = Health::kUnhealthy,
        .action = Action::kReboot,
        .evidence = "nvidia-smi gives the recovery action Reboot for every GPU that answers",
    });
  }
  const auto demands = all_demands(node.state);
  const bool some_is_readable = std::ranges::any_of(demands, [](auto demand) { return demand.has_value(); });
  const bool some_demands_reboot = std::ranges::count(demands, std::optional(Action::kReboot)) > 0;
  return some_is_readable && !some_demands_reboot ? Verdict::clear() : Verdict::no_evidence();
}

}  // namespace

const GpuCheck kResetRequiredCheck{
    .kind = Kind::kResetRequired,
    .judge = judge_reset_required,
    .judge_node = judge_reboot_demand,
};

}  // namespace gpuwitness::health
