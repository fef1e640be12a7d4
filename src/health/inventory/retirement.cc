// When an address stops being a GPU's.
#include <algorithm>

#include "base/text.h"
#include "health/incidents.h"
#include "health/inventory/inventory.h"

namespace gpuwitness::health {
namespace {

struct AnsweringGpus {
  size_t all = 0;
  size_t refilled = 0;  // of those, the ones at an address that had been given up
};

AnsweringGpus count_answering(const State& state) {
  AnsweringGpus count;
  for (const Slot& slot : state.slots) {
    if (!slot.live.answered_at) continue;
    ++count.all;
    if (slot.occupancy == Occupancy::kRefilled) ++count.refilled;
  }
  return count;
}

// Whether the GPU that this address had before the reboot is at another address now, or has been replaced by one that
// is. The sign is that nothing is here, although as many GPUs answer as there were before.
bool has_moved_away(const Context& context, const Slot& slot, AnsweringGpus answering) {
  const size_t gpus_before = context.state.gpus_before_boot;
  if (slot.was_seen_this_boot() || gpus_before == 0 || !log_is_current(context)) return false;
  // A slot loses its UUID when its device is found elsewhere.
  if (slot.uuid.empty()) return answering.all >= gpus_before;
  // Its device is nowhere to be seen. A refilled slot was not counted before the reboot, so it makes up for no other.
  return answering.all - answering.refilled >= gpus_before;
}

// Whether only a kernel line named this address, and the hardware shows that it is no GPU's.
bool never_had_gpu(const State& state, const Slot& slot) {
  const bool knows_hardware = state.live.has_bus || state.live.driver_answers;
  return slot.is_log_only() && knows_hardware && !has_incident(state, slot);
}

bool has_drill(const State& state, const Slot& slot) {
  return std::ranges::any_of(state.open,
                             [&](const Incident& incident) { return incident.drill && is_about(incident, slot); });
}

bool can_be_forgotten(const Context& context, const Slot& slot) {
  // A device that is still on the bus keeps its slot, or it would come back as a new GPU that is missing.
  return slot.occupancy == Occupancy::kRetired && context.state.live.observed_at && !slot.is_on_bus() &&
         context.now.wall - slot.retired_at >= kRetirement;
}

}  // namespace

void retire_addresses(Context& context) {
  State& state = context.state;
  const AnsweringGpus answering = count_answering(state);
  for (Slot& slot : state.slots) {
    if (slot.is_retired()) {
      // kRetirement starts only when its last incident has closed.
      if (has_incident(state, slot)) slot.retired_at = context.now.wall;
      continue;
    }
    const bool is_vacant = has_moved_away(context, slot, answering) || never_had_gpu(state, slot);
    if (!is_vacant || has_drill(state, slot)) continue;
    explain_decision(context, [&] { return fmt::format("no GPU is expected at {} any more", slot.pci.text()); });
    close_incidents(context, ClosedBy::kReplaced, [&](const Incident& incident) { return is_about(incident, slot); });
    slot.retire(context.now.wall);
  }
  std::erase_if(state.slots, [&](const Slot& slot) { return can_be_forgotten(context, slot); });
}

}  // namespace gpuwitness::health
