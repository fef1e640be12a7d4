// A fatal code that a card shows in three boots within 30 days has survived two reboots: the card needs inspection.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// `uuid` may be empty; the address then stands for the card.
void remember_fault(Context& context, const KernelEvent& event, const std::string& uuid);
// Sets the incident's action and remedy from its first action and its card's past.
void choose_action(const Context& context, OpenIncident& incident);
// The driver has said which card is at `slot`; this boot's faults there may have been put down to another.
void correct_past_faults(State& state, const Slot& slot, const std::string& uuid);

}  // namespace gpuwitness::health
