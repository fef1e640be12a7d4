// Runs the checks of the fabric and the host, which model/checks.inc lists.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

void apply_host_snapshot(Context& context, const HostSnapshot& host);
void apply_bmc_snapshot(Context& context, const BmcSnapshot& bmc);
// The operator has closed an incident. If a check of the host found it, what is so now is the new normal.
void accept_host_fault(State& state, const Incident& incident);
std::vector<CheckReport> report_checks(const State& state, const Settings& settings);

}  // namespace gpuwitness::health
