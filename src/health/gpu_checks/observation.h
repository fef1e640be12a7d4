// Takes an observation of the GPUs into the state, and runs the checks on it.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

void apply_snapshot(Context& context, const Snapshot& snapshot);

// The operator has closed an incident. If a check of a GPU found it, that check accepts the present as normal.
void accept_gpu_fault(Context& context, const Incident& incident);

}  // namespace gpuwitness::health
