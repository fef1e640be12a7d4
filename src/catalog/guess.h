// What can be said of an incident of which only kind, code, address, severity and action are known. That is all that
// the gateway learns from another tool's alert, or from an agent that publishes no reason.
#pragma once

#include "catalog/reason.h"
#include "model/incident.h"

namespace gpuwitness::catalog {

Reason guess_reason(const Incident& incident);
// The arguments that say when such an incident of a kernel line usually clears.
MessageArguments guess_clearing(const Incident& incident);

}  // namespace gpuwitness::catalog
