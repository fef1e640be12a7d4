// Which card sits where.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

void update_inventory(Context& context, const Snapshot& snapshot);
// Gives up addresses that are no GPU's any more, and forgets them a day later unless that was the operator's word.
void retire_addresses(Context& context);

}  // namespace gpuwitness::health
