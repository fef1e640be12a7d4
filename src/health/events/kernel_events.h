// Where every kernel event enters: it is counted, judged by the catalog and the policy, and passed on by its class.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

void apply_event(Context& context, const KernelEvent& event);

}  // namespace gpuwitness::health
