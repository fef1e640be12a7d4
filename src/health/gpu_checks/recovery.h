// What the driver asks to be done about a GPU. Drivers say it in several ways.
#pragma once

#include "model/snapshot.h"

namespace gpuwitness::health {

// kNone, kResetGpu or kReboot. Nothing if that cannot be read, or while the driver only waits for the traffic between
// GPUs to end.
std::optional<Action> demanded_recovery(const Readings& readings, ProbeStatus status);

}  // namespace gpuwitness::health
