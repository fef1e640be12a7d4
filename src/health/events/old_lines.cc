#include "health/events/old_lines.h"

#include "health/gpu_checks/frozen.h"

namespace gpuwitness::health {
namespace {

bool confirms(const Context& context, const OpenIncident& incident, const Slot& slot) {
  if (slot.this_boot.recovery_demanded) return true;
  // An older driver has no recovery action to show, so the demand in the log is the last that it has said.
  const bool needs_no_recovery = slot.live.readings.recovery_action() == RecoveryAction::kNone;
  if (incident.demand_logged && slot.live.answered_at && !needs_no_recovery) return true;
  if (!is_about(incident, slot)) return false;
  const Misses& misses = slot.live.misses;
  return stands_still(slot, context.settings, context.now) || misses.hung_alone >= kInARow ||
         misses.left_out >= kInARow;
}

}  // namespace

bool is_before_install(const State& state, const KernelEvent& event) { return event.backlog && !state.installed; }

void confirm_old_lines(Context& context) {
  State& state = context.state;
  for (OpenIncident& incident : state.open) {
    if (incident.grounds != Grounds::kOldLines || incident.may_be_repaired()) continue;
    const bool is_confirmed = std::ranges::any_of(state.slots, [&](const Slot& slot) {
      return affects(state, incident, slot) && confirms(context, incident, slot);
    });
    if (is_confirmed) incident.grounds = Grounds::kSufficient;
  }
}

bool may_be_stale(const State& state, const Settings& settings, const OpenIncident& incident, const Slot& slot) {
  if (incident.grounds != Grounds::kOldLines || cannot_observe_gpus(state, settings)) return false;
  // None of these fits a driver that is only late, as that answers for no GPU and hangs on none.
  const bool never_came_up = !slot.has_answered_this_boot() && slot.live.misses.left_out > 0;
  const bool is_off_bus = slot.live.bus == BusPresence::kAllOnes || (state.live.gpus_on_bus > 0 && !slot.is_on_bus());
  const bool hangs = slot.live.misses.hung >= kInARow;
  return !never_came_up && !is_off_bus && !hangs;
}

}  // namespace gpuwitness::health
