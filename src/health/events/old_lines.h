// A line from before the agent's first start may be about a fault that someone has long repaired. Its incident
// alerts, but takes no GPU out of service until something else shows that the fault is still there.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// After an observation: incidents that it has borne out count like any other from then on.
void confirm_old_lines(Context& context);

// Whether the incident is no ground for taking this GPU out of service.
bool may_be_stale(const State& state, const Settings& settings, const OpenIncident& incident, const Slot& slot);

}  // namespace gpuwitness::health
