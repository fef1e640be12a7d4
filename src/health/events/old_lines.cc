#include "health/events/old_lines.h"

#include "health/gpu_checks/rules.h"

namespace gpuwitness::health {
namespace {

bool bears_out(const Context& context, const OpenIncident& incident, const Slot& slot) {
  if (slot.this_boot.recovery_demanded) return true;
  // An older driver has no recovery action to show, so the demand in the log is its last word.
  const bool says_none = slot.live.readings.text(Field::kRecoveryAction) == "None";
  if (incident.demand_logged && slot.live.answered_at && !says_none) return true;
  if (!is_about(incident, slot)) return false;
  return stands_still(slot, context.settings, context.now) || slot.live.hangs_alone >= kInARow ||
         slot.live.left_out >= kInARow;
}

}  // namespace

void confirm_old_lines(Context& context) {
  State& state = context.state;
  for (OpenIncident& incident : state.open) {
    if (!incident.before_install || incident.repair) continue;
    incident.before_install = std::ranges::none_of(state.slots, [&](const Slot& slot) {
      return concerns(state, incident, slot) && bears_out(context, incident, slot);
    });
  }
}

bool may_be_stale(const State& state, const Settings& settings, const OpenIncident& incident, const Slot& slot) {
  if (!incident.before_install || has_nobody_to_ask(state, settings)) return false;
  // A driver that is only late answers for no GPU, and hangs on none.
  const bool never_came_up = !slot.this_boot.answered && slot.live.left_out > 0;
  const bool off_the_bus = slot.live.all_ones || (state.live.gpus_on_bus > 0 && !slot.live.on_bus);
  return !never_came_up && !off_the_bus && slot.live.hangs < kInARow;
}

}  // namespace gpuwitness::health
