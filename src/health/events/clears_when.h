// Tells people what closing.cc is waiting for.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Adds the arguments from which the catalog words "clears when" for a drill, or for the incident of a kernel line.
void add_clears_when(MessageArguments& arguments, const OpenIncident& incident, const State& state,
                     const Settings& settings);

}  // namespace gpuwitness::health
