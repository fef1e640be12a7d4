// Finds what differs between two snapshots. Each reading's ChangePolicy says how closely it is compared, so that noisy
// values do not bury the one change that matters.
#pragma once

#include <vector>

#include "model/snapshot.h"

namespace gpuwitness {

// Appends the changes of one GPU. A reading without a time of its own gets `from_at` or `to_at`.
void compare_readings(const Pci& pci, const Readings& from, Time from_at, const Readings& to, Time to_at,
                      std::vector<Change>& changes);

// The changes of every GPU, by address.
std::vector<Change> compare(const Snapshot& from, const Snapshot& to);

}  // namespace gpuwitness
