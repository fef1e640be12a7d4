// The operator's commands.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Closes incidents without evidence. Where that makes sense, what the node shows now becomes its new normal.
Result<CommandReply> set_healthy(Context& context, const SetHealthy& command);
Result<CommandReply> acknowledge(Context& context, const Acknowledge& command);
// Ends those that have run out, or whose incident has got worse.
void end_acknowledgements(Context& context);
Result<CommandReply> start_drill(Context& context, const StartDrill& command);
void pause_observation(Context& context, const Pause& command);

// Fails for a length that is out of range.
Result<OperatorNote> make_note(const Context& context, const std::string& by, const std::string& note,
                               std::optional<Duration> length);

}  // namespace gpuwitness::health
