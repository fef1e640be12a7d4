// What the checks that compare GPUs with each other share.
#pragma once

#include "health/gpu_checks/check.h"

namespace gpuwitness::health {

// After a longer gap in a GPU's readings, nothing is known of the time between.
constexpr Duration kMaxSampleGap = 6min;

// The node's other GPUs of the same model that answered the latest observation.
std::vector<const Slot*> peers_of(const GpuView& gpu);

// Null unless the check with this kind and subject has an open incident for the GPU.
const OpenIncident* incident_of(const GpuView& gpu, Kind kind, std::string_view subject = "");

// When a fault began that is known to have lasted for `lasted`: by its open incident, if that says. It also puts that
// time among the fault's arguments, where it outlasts a restart.
Time note_onset(const OpenIncident* open, Moment now, Duration lasted, Fault& fault);

}  // namespace gpuwitness::health
