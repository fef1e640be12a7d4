// Which GPUs a fault of the fabric cuts off.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// For an incident that is no GPU's. Where the wiring is not known, a switch's fault cuts off every GPU.
bool cuts_off(const State& state, const OpenIncident& incident, const Slot& slot);

// Takes in which link of its switch a fatal SXid names.
void note_switch_link(OpenIncident& incident, const KernelEvent& event);

}  // namespace gpuwitness::health
