#pragma once

#include "health/condition.h"

namespace gpuwitness::health {

// Adds to a fault that heat or power can cause the fans, supplies and temperatures that have an open incident.
void add_bmc_suspects(const State& state, Fault& fault);

}  // namespace gpuwitness::health
