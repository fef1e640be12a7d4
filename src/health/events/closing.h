// Closes the incidents of kernel lines, and drills, when the state holds the evidence. repair.h has the phases.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

void close_on_evidence(Context& context);

// The kernel log could not be watched for a while, so that time does not count as quiet.
void restart_quiet_time(Context& context);

// Whether an answer from nvidia-smi is by itself the proof that the fault is gone: it shows that the GPU has started,
// and that the libraries fit the kernel module.
bool ends_with_an_answer(const OpenIncident& incident);

}  // namespace gpuwitness::health
