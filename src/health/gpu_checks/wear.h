// Early warnings from how fast a device's errors and failures come. Its record follows the device from slot to slot,
// and kernel events add to it too, so this is no GpuCheck.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Call it after each observation.
void check_wear(Context& context);
// An incident has opened. It counts if it takes a GPU out of service.
void count_failure(Context& context, const OpenIncident& incident);
void count_application_error(Context& context, const KernelEvent& event);
// The operator has closed an incident. If it is about wear, that count starts anew.
void accept_wear(State& state, const Incident& incident);

}  // namespace gpuwitness::health
