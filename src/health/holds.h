// GPUs that an operator has taken out of service. A hold is no incident: it changes no health, and asks for no remedy.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

Result<CommandReply> hold_gpus(Context& context, const HoldGpus& command);
// It also waives a test that the GPU waits for.
Result<CommandReply> release_gpus(Context& context, const ReleaseGpus& command);

// Moves holds with their devices, and ends those that have run out.
void update_holds(Context& context);

}  // namespace gpuwitness::health
