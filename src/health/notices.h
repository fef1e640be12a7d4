// Warnings from outside, which last until they are withdrawn.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Gives the incidents that they opened, changed or closed.
Result<CommandReply> apply_notices(Context& context, const Notices& notices);
// The operator has closed an incident. If it is a notice, a vendor's list that still holds it does not open it again.
void accept_notice(State& state, const Incident& incident);

}  // namespace gpuwitness::health
