// When incidents from the kernel log close. A fatal one takes three steps: something that may have repaired
// the device, the device's answer after that, and the log read to its end after that.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// The first step, which a later event of the incident undoes. `at` is an uptime.
void note_repair(OpenIncident& incident, ClosedBy repair, Duration at);

// A drain of peer traffic ends by itself, which mends no fault that needs a reboot.
inline bool drain_can_mend(const OpenIncident& incident) { return incident.first_action < Action::kReboot; }

void start_boot(Context& context, const Boot& boot);
// The log could not be watched for a while, so that time was not quiet.
void restart_quiet_time(Context& context);
// Closes what the state now has evidence for.
void close_on_evidence(Context& context);

std::string closes_when(const OpenIncident& incident, const State& state, const Settings& settings);

}  // namespace gpuwitness::health
