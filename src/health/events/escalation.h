// A fatal code that a device shows in three boots within 30 days has survived two reboots: it needs an inspection.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// `uuid` may be empty. The address then stands for the device.
void remember_fault(Context& context, const KernelEvent& event, const std::string& uuid);
// Sets the incident's action, from what its lines ask for and from its device's past.
void choose_action(const Context& context, OpenIncident& incident);
// The driver has said which device is in `slot`. Faults there may have been put down to another, or to none.
void correct_past_faults(State& state, const Slot& slot, const std::string& uuid);

}  // namespace gpuwitness::health
