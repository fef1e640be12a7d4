// The checks of the fabric and the host.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

void take_host(Context& context, const HostSnapshot& host);
// The operator has closed this incident: what is so now is the new normal.
void accept_host(State& state, const Incident& incident);
std::vector<CheckReport> report_checks(const State& state, const Settings& settings);

}  // namespace gpuwitness::health
