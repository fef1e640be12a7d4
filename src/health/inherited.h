// Lost state is no repair. When the ledger is new, the faults that the Kubernetes Node still shows become incidents.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

void inherit_faults(Context& context, const InheritedFaults& faults);

}  // namespace gpuwitness::health
