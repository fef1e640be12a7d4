// The state as the ledger stores it. base/json.h has the functions that read and write its JSON.
#pragma once

#include <string>

#include "health/state.h"
#include "model/log_position.h"

namespace gpuwitness::health {

// Bytes that are the same for two states only if their stored JSON is, at a small part of its cost. For comparing
// within one process, never for storing.
std::string stored_image(const State& state);

}  // namespace gpuwitness::health
