// Warnings from outside, which last until they are withdrawn.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Gives the incidents that they opened, changed or closed.
Result<CommandReply> take_notices(Context& context, const Notices& notices);
// The operator has closed it, and a vendor's list that still holds it does not open it again.
void accept_notice(State& state, const Incident& incident);

}  // namespace gpuwitness::health
