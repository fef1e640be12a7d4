// What is remembered of a GPU's readings from one observation to the next.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

void take_readings(Context& context, Slot& slot, const GpuSnapshot& gpu, const Snapshot& snapshot);
void miss_readings(Context& context, Slot& slot, const Snapshot& snapshot);
// Call it once the slot's processes and workloads are those of the latest observation.
void note_work(Slot& slot, Duration now);
bool has_vitals(const Readings& readings);
// One failure changes nothing but freshness; after three in a row the readings are unavailable.
Readings published_readings(const Slot::Live& live, bool overdue);
// The operator has closed a condition: what the GPU shows now is its new normal, where that makes sense.
void accept_readings(Slot& slot, const Incident& incident);

}  // namespace gpuwitness::health
