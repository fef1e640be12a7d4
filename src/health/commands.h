// The operator's word.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

Result<CommandReply> set_healthy(Context& context, const SetHealthy& command);
Result<CommandReply> start_drill(Context& context, const StartDrill& command);

}  // namespace gpuwitness::health
