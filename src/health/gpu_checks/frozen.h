// The part of the check in frozen.cc that others use as evidence.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Whether the GPU's readings have not moved for --frozen-after. By itself that is no fault: an idle GPU can do it.
bool stands_still(const Slot& slot, const Settings& settings, Moment now);

}  // namespace gpuwitness::health
