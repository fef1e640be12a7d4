// Whether a GPU has answered an observation, and in what way it has failed to.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Call it for each slot after the inventory has been updated. It also takes in the GPU's readings.
void update_contact(Context& context, Slot& slot, const Snapshot& snapshot);

// After update_contact(): whether the slot's readings are those of this snapshot.
bool has_readings_in(const Snapshot& snapshot, const Slot& slot);

// What came of asking about this GPU. The snapshot may know it only by nvidia-smi's number, or not at all.
ProbeStatus probe_status_of(const Slot& slot, const Snapshot& snapshot);

}  // namespace gpuwitness::health
