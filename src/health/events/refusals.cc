#include "health/events/refusals.h"

#include "health/events/old_lines.h"
#include "health/events/raising.h"

namespace gpuwitness::health {
namespace {

bool refusal_is_fault(const Context& context, const Snapshot& snapshot, const Pci& pci) {
  // Without sysfs, a display card cannot be told from another. The refusal matters if the driver has no GPU at all.
  if (context.state.live.gpus_on_bus == 0) return !snapshot.responded();
  const Slot* slot = find_slot(context.state, pci);
  const bool should_work = slot != nullptr && !slot->live.exempt && !slot->passed_through && !slot->is_retired();
  return should_work && !(context.settings.probes_hardware && slot->live.answered_at);
}

}  // namespace

bool can_defer_refusal(const State& state, const KernelEvent& event) {
  return is_refusal(event.symptom) && event.pci && !event.injected && state.refusals.size() < kMaxIncidents;
}

void defer_refusal(Context& context, const KernelEvent& event) {
  context.state.refusals[*event.pci] = {event.symptom, event.line, event.origin, event.at.wall,
                                        is_before_install(context.state, event)};
  context.changes.wants_observation = true;
}

void settle_refusals(Context& context, const Snapshot& snapshot) {
  for (const auto& [pci, refusal] : context.state.refusals) {
    if (!refusal_is_fault(context, snapshot, pci)) continue;
    const KernelEvent event{.kind = Kind::kInitFailed,
                            .symptom = refusal.symptom,
                            .pci = pci,
                            .line = refusal.line,
                            .at = {refusal.at, context.now.uptime},
                            .origin = refusal.origin};
    OpenIncident& incident =
        raise_incident(context, event, catalog::judge_in_full(event, context.settings.policy), 0ms);
    if (incident.count == 1 && refusal.before_install) incident.grounds = Grounds::kOldLines;
  }
  context.state.refusals.clear();
}

}  // namespace gpuwitness::health
