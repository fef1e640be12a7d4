// Which device sits at which address. Addresses can change at a boot, so a device is known by its UUID.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// A retired address reports 0 for this long, so that its alert resolves.
constexpr Duration kRetirement = 24h;

void update_inventory(Context& context, const Snapshot& snapshot);
// Retires the addresses that have no GPU any more, and forgets them after kRetirement.
void retire_addresses(Context& context);

}  // namespace gpuwitness::health
