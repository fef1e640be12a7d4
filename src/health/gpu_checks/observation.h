#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Updates the inventory and the readings, then asks every rule.
void take_snapshot(Context& context, const Snapshot& snapshot);

}  // namespace gpuwitness::health
