#pragma once

#include "model/report.h"

namespace gpuwitness::cli {

// What `past` holds of one card, through all its slots. `selector` is its UUID or serial, or the index or address
// that it has now.
Result<History> record_of(const History& past, const Report& report, std::string_view selector);

}  // namespace gpuwitness::cli
