// One name for each GPU. nvidia-smi counts only the GPUs that it can see, so when GPU 3 disappears, a healthy one
// becomes its GPU 3. Here a slot keeps its number.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Call it once the inventory reflects the snapshot.
void number_gpus(State& state, const Snapshot& snapshot);

}  // namespace gpuwitness::health
