#pragma once

#include "model/report.h"
#include "platform/net/exposition.h"

namespace gpuwitness::http {

// Only fresh observed readings, in base units. Any other has no series.
void write_readings(net::Exposition& out, const Report& report);

}  // namespace gpuwitness::http
