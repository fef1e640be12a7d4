// When the driver loads, it may say that it leaves a device alone: it is too old, too new, or held by nouveau. That is
// no fault if the device only drives a screen, which the line does not tell. So the next observation decides.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Whether the event is such a line, and can wait for the next observation.
bool can_defer_refusal(const State& state, const KernelEvent& event);
void defer_refusal(Context& context, const KernelEvent& event);

// Call it after each observation. It opens an incident for each refused device that should work and does not answer.
void settle_refusals(Context& context, const Snapshot& snapshot);

}  // namespace gpuwitness::health
