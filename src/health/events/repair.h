// The phases of a fatal incident. It closes in three steps: something happens that may have repaired the device, the
// device answers after that, and the kernel log is read to its end after that. This file takes the first step, and
// closing.cc the other two.
//
//                    nvidia-smi asks for a recovery
//   kAwaitingRepair --------------------------------> kResetDemanded
//      |   ^                                               |
//      |   | another fatal line                            | it stops asking, or as on the left
//      |   +--------------------- kAwaitingAnswer <--------+
//      +------------------------------^
//        a reboot, a reload of the driver, an Xid 154 that withdraws its demand, or another device in the slot
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Something has happened at the uptime `at` that may have repaired the incident's device. It is ignored if the
// incident is not fatal, or if a reset is not enough for it.
void note_repair(const Context& context, OpenIncident& incident, ClosedBy by, Duration at);
// What may have repaired it has not.
void cancel_repair(OpenIncident& incident);

// nvidia-smi has said whether the incident's GPU needs a recovery, in an observation that began at `started`.
void note_demand(const Context& context, OpenIncident& incident, bool is_demanded, Duration started);
// A demand that nvidia-smi has shown so far says nothing about the fault that the incident has now.
void forget_demand(OpenIncident& incident);

}  // namespace gpuwitness::health
