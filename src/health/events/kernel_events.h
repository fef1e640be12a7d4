// How kernel events open incidents and join them.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// After an observation: the driver's refusal of a card is a fault unless the card is none of the agent's, or answers.
void settle_refusals(Context& context, const Snapshot& snapshot);

void take_event(Context& context, const KernelEvent& event);

// Opens or repeats the incident of an event that was judged a warning or worse. A drill's ends at `drill_ends`.
OpenIncident& raise_incident(Context& context, const KernelEvent& event, catalog::Judgement judgement,
                             Duration drill_ends);

}  // namespace gpuwitness::health
