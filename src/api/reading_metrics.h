#pragma once

#include "api/exposition.h"
#include "core/report.h"

namespace gpuwitness::api {

// Only fresh observed readings, in base units. Any other has no series.
void write_readings(Exposition& out, const Report& report);

}  // namespace gpuwitness::api
