// A line from before the agent's first start may be about a fault that someone has long repaired. Its incident
// alerts, but takes no GPU out of service until something else shows that the fault is still there.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

bool is_before_install(const State& state, const KernelEvent& event);

// Call it after each observation. An incident that it confirms has sufficient grounds from then on.
void confirm_old_lines(Context& context);

// Whether the incident rests on old lines alone, and nothing about this GPU suggests that they still hold.
bool may_be_stale(const State& state, const Settings& settings, const OpenIncident& incident, const Slot& slot);

}  // namespace gpuwitness::health
