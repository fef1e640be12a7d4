// The operator's commands.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Closes incidents without evidence. Where that makes sense, what the node shows now becomes its new normal.
Result<CommandReply> set_healthy(Context& context, const SetHealthy& command);
Result<CommandReply> start_drill(Context& context, const StartDrill& command);
void pause_observation(Context& context, const Pause& command);

}  // namespace gpuwitness::health
