// Keeps a GPU's readings from one observation to the next, and records how they change.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// For the observation at the time `at`: the GPU gave these readings, or it gave none.
void store_readings(Context& context, Slot& slot, const GpuSnapshot& gpu, Time at);
void miss_readings(Context& context, Slot& slot, Time at);

// Whether there is a power, temperature, clock or memory reading.
bool has_vitals(const Readings& readings);

// One missed observation only makes the readings stale, as does one that is `overdue`. After three in a row they are
// unavailable.
Readings published_readings(const Slot::Live& live, bool overdue);

}  // namespace gpuwitness::health
