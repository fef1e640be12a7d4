// What is remembered of each card, wherever it sits, and the early warnings that follow from it.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Call it after each observation.
void judge_wear(Context& context);
// An incident has opened.
void note_failure(Context& context, const OpenIncident& incident);
void note_application_error(Context& context, const KernelEvent& event);
// The operator has closed this incident, and its count starts anew.
void accept_wear(State& state, const Incident& incident);

}  // namespace gpuwitness::health
