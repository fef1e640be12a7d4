// What sysfs shows of the GPUs and switches, which needs no driver.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Gives each GPU on the bus a slot, but for those that are none of the agent's, such as a display card.
void read_bus(State& state, const Snapshot& snapshot);

// After read_bus(): whether the snapshot lists this GPU only to say why it is none of the agent's.
bool is_ignored(const State& state, const Snapshot& snapshot, const GpuSnapshot& gpu);

}  // namespace gpuwitness::health
