// Which GPUs a fault of the fabric cuts off.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Whether an incident about something else makes this GPU unusable. Where the wiring is not known, a switch's fault
// cuts off every GPU.
bool cuts_off(const State& state, const OpenIncident& incident, const Slot& slot);

// Adds the link that a fatal SXid names to its incident.
void note_switch_link(OpenIncident& incident, const KernelEvent& event);

}  // namespace gpuwitness::health
