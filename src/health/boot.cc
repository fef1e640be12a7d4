#include "health/boot.h"

#include "base/text.h"
#include "health/events/repair.h"
#include "health/incidents.h"

namespace gpuwitness::health {
namespace {

// Each GPU's history gets a row for the reboot.
void record_reboot(Context& context, const Boot& boot) {
  for (const Slot& slot : context.state.slots) {
    if (slot.is_retired()) continue;
    context.changes.readings.push_back({.pci = slot.pci,
                                        .reading = "boot",
                                        .from = sanitize(context.state.boot),
                                        .to = sanitize(boot.id),
                                        .from_at = context.now.wall,
                                        .to_at = context.now.wall});
  }
}

// PCIe error counters start from zero in each boot, so no later observation could speak of the old errors.
bool ends_with_reboot(const OpenIncident& incident) {
  return incident.closing == Closing::kWarning || incident.closing == Closing::kDrill || incident.check == Check::kPcie;
}

size_t count_known_gpus(const State& state) {
  // Kernel lines alone do not say how many GPUs there are.
  if (std::ranges::all_of(state.slots, &Slot::is_log_only)) return 0;
  return static_cast<size_t>(std::ranges::count_if(state.slots, [&](const Slot& slot) {
    return !slot.is_retired() && (!slot.is_log_only() || has_incident(state, slot));
  }));
}

void forget_last_boot(State& state) {
  for (Slot& slot : state.slots) {
    if (slot.occupancy == Occupancy::kRefilled) slot.occupancy = Occupancy::kExpected;
    slot.this_boot = {};
    slot.live = {};
  }
  state.installed = true;
  state.repeats.clear();
  state.refusals.clear();
  state.settled.clear();
  state.host.risen_at.clear();
  state.driver_silent_since.reset();
  state.paused_until.reset();
  // These come from sources that speak only when something changes.
  state.live = {.log_problem = state.live.log_problem,
                .ledger_problem = state.live.ledger_problem,
                .source_problems = state.live.source_problems,
                .allocations = state.live.allocations};
}

}  // namespace

void start_boot(Context& context, const Boot& boot) {
  State& state = context.state;
  if (boot.id == state.boot) return;
  context.changes.wants_observation = true;
  const bool is_first_known_boot = state.boot.empty();
  if (is_first_known_boot) {
    state.boot = boot.id;
    for (OpenIncident& incident : state.open) incident.boot = boot.id;
    return;
  }

  record_reboot(context, boot);
  state.boot = boot.id;
  close_incidents(context, ClosedBy::kReboot, ends_with_reboot);
  for (OpenIncident& incident : state.open) {
    forget_demand(incident);
    note_repair(context, incident, ClosedBy::kReboot, 0ms);
    incident.demand_logged = false;
    incident.survived_reboot = true;
  }
  state.gpus_before_boot = count_known_gpus(state);
  forget_last_boot(state);
}

}  // namespace gpuwitness::health
