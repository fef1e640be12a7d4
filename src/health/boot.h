// What a reboot of the node ends, and what outlives it.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

void start_boot(Context& context, const Boot& boot);

}  // namespace gpuwitness::health
