#include "health/gpu_checks/recovery.h"

namespace gpuwitness::health {
namespace {

bool is_unavailable(const Reading& reading) { return reading.state == Reading::State::kUnavailable; }

// Whether the readings would show a demand if there were one.
bool can_show_demand(const Readings& readings) {
  // An older driver has no recovery action, and says "requires reset" in place of the temperature.
  if (!readings[Field::kRecoveryAction].is_observed() && is_unavailable(readings[Field::kTemperature])) return false;
  return !is_unavailable(readings[Field::kRecoveryAction]) && !is_unavailable(readings[Field::kResetRequired]) &&
         !is_unavailable(readings[Field::kDrainAndReset]);
}

}  // namespace

std::optional<Action> demanded_recovery(const Readings& readings, ProbeStatus status) {
  const RecoveryAction action = readings.recovery_action().value_or(RecoveryAction::kNone);
  if (action == RecoveryAction::kReboot) return Action::kReboot;
  if (status == ProbeStatus::kNeedsReset) return Action::kResetGpu;
  if (action == RecoveryAction::kDrainP2p) return std::nullopt;
  // An action that only a later driver knows counts as a reset. IMEX concerns other nodes, and not this GPU.
  if (action != RecoveryAction::kNone && action != RecoveryAction::kRecoverImexDomain) return Action::kResetGpu;
  if (readings.flag(Field::kResetRequired).value_or(false) || readings.flag(Field::kDrainAndReset).value_or(false))
    return Action::kResetGpu;
  return can_show_demand(readings) ? std::optional(Action::kNone) : std::nullopt;
}

}  // namespace gpuwitness::health
