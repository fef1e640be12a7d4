#include <algorithm>

#include "base/text.h"
#include "health/gpu_checks/rules.h"

namespace gpuwitness::health {
namespace {

bool drains_peers(const Readings& readings) {
  return lower(readings.text(Field::kRecoveryAction).value_or("")) == "drain p2p";
}

// After one GPU fails, the driver can tell all of them to reboot. That is one fault, and no GPU's.
bool all_demand_reboot(const State& state) {
  size_t answering = 0;
  for (const Slot& slot : state.slots) {
    if (!slot.live.answered_at || slot.passed_through) continue;
    if (demanded_recovery(slot.live.readings, ProbeStatus::kAnswered) != Action::kReboot) return false;
    ++answering;
  }
  return answering > 0 && state.slots.size() > 1;
}

}  // namespace

std::optional<Action> demanded_recovery(const Readings& readings, ProbeStatus answer) {
  // Any word but None is an action, as newer drivers add more. IMEX concerns other nodes, not this GPU.
  const std::string action = lower(readings.text(Field::kRecoveryAction).value_or("none"));
  if (contains(action, "reboot")) return Action::kReboot;
  if (drains_peers(readings) && answer != ProbeStatus::kNeedsReset) return std::nullopt;
  if ((action != "none" && !contains(action, "imex")) || answer == ProbeStatus::kNeedsReset) return Action::kResetGpu;
  // An older driver says it only in place of the temperature, so that must be back.
  bool readable = readings[Field::kRecoveryAction].is_observed() ||
                  readings[Field::kTemperature].state != Reading::State::kUnavailable;
  for (const Field field : {Field::kRecoveryAction, Field::kResetRequired, Field::kDrainAndReset}) {
    if (readings.flag(field) == true) return Action::kResetGpu;
    readable = readable && readings[field].state != Reading::State::kUnavailable;
  }
  return readable ? std::optional(Action::kNone) : std::nullopt;
}

Verdict judge_reset_required(const GpuView& gpu) {
  const auto action = demanded_recovery(gpu.readings, gpu.probe_status);
  if (action == Action::kNone) return Verdict::clear();
  const bool told = std::ranges::any_of(
      gpu.state.open, [](const Incident& one) { return one.kind == Kind::kResetRequired && !one.pci; });
  const bool of_the_node = action == Action::kReboot && gpu.probe_status != ProbeStatus::kNeedsReset &&
                           (told || all_demand_reboot(gpu.state));
  if (!action || of_the_node) return Verdict::no_evidence();
  const std::string word = gpu.readings.text(Field::kRecoveryAction).value_or("None");
  return Verdict::fault({
      .severity = Health::kUnhealthy,
      .action = *action,
      .summary = action == Action::kReboot ? "The driver asks for a reboot" : "The driver asks for a reset of this GPU",
      .evidence =
          word != "None" ? "nvidia-smi gives the recovery action " + word : "nvidia-smi says that it requires a reset",
      .closes_when = "this GPU answers and asks for no recovery",
  });
}

// The driver sets it before a change of the links' bandwidth or a new fabric probe, and takes it back by itself.
Verdict judge_peer_drain(const GpuView& gpu) {
  if (!drains_peers(gpu.readings)) return Verdict::clear();
  return Verdict::fault({
      .severity = Health::kDegraded,
      .action = Action::kCheckApplication,
      .summary = "The driver waits for the traffic between GPUs to end",
      .evidence = fmt::format("nvidia-smi has given the recovery action Drain P2P for {}",
                              format_duration(gpu.settings.grace_period)),
      .remedy = "Stop the jobs that use this GPU together with others. It needs no reset.",
      .closes_when = "the driver no longer asks for it",
      .evidence_fields = {Field::kRecoveryAction},
      .debounce = true,
      .pending_for = gpu.settings.grace_period,
  });
}

Verdict judge_reboot_demand(const State& state) {
  if (all_demand_reboot(state)) {
    return Verdict::fault({
        .severity = Health::kUnhealthy,
        .action = Action::kReboot,
        .summary = "The driver asks for a reboot of the node",
        .evidence = "nvidia-smi gives the recovery action Reboot for every GPU that answers",
        .closes_when = "GPUs answer, and none asks for a reboot",
    });
  }
  bool withdrawn = false;
  for (const Slot& slot : state.slots) {
    if (!slot.live.answered_at || slot.passed_through) continue;
    const auto action = demanded_recovery(slot.live.readings, ProbeStatus::kAnswered);
    if (action == Action::kReboot) return Verdict::no_evidence();
    withdrawn = withdrawn || action;
  }
  return withdrawn ? Verdict::clear() : Verdict::no_evidence();
}

}  // namespace gpuwitness::health
