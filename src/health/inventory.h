// Which card sits where.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

void update_inventory(Context& context, const Snapshot& snapshot);
// A GPU is at this address again.
void reinstate(State& state, Slot& slot);

// Gives up addresses that are no GPU's any more. Those that never were on the bus are forgotten a day later.
void retire_addresses(Context& context);

}  // namespace gpuwitness::health
