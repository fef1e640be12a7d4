// The kernel lines that take a fault back, or show that something may have repaired it.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Such as "nfs: server OK". It ends the warning or the drill of the same fault, and never a fatal incident.
void apply_all_clear(Context& context, const KernelEvent& event);
// An Xid 154 whose recovery action has gone back to None.
void apply_withdrawn_demand(Context& context, const KernelEvent& event);
// Loading the driver resets every GPU.
void apply_driver_load(Context& context, const KernelEvent& event);

}  // namespace gpuwitness::health
