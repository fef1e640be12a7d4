// Comparing observations. It is coarse where values are noisy, or the one change that matters would drown.
#pragma once

#include <vector>

#include "model/snapshot.h"

namespace gpuwitness {

// Adds the changes of one GPU. A reading without a time of its own takes its snapshot's.
void compare_readings(const Pci& pci, const Readings& from, Time from_at, const Readings& to, Time to_at,
                      std::vector<Change>& changes);

std::vector<Change> compare(const Snapshot& from, const Snapshot& to);

}  // namespace gpuwitness
