// Which pods and jobs are on each GPU, and which were there when an incident opened.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

void apply_allocations(Context& context, const Allocations& allocations);
// Call it after each observation: the inventory says which GPU a name means.
void place_workloads(Context& context);
// Gives a new incident the workloads that it hits.
void attach_workloads(Context& context, OpenIncident& incident);
// The memory in use on a GPU that has had no workload for several observations.
std::optional<double> leftover_memory(const State& state, const Slot& slot, const Readings& readings);

}  // namespace gpuwitness::health
