// The part of /metrics that comes from the table of readings.
#pragma once

#include "model/report.h"
#include "platform/net/exposition.h"

namespace gpuwitness::http {

// Writes the readings in base units. One that is stale or was not observed has no series.
void write_readings(net::Exposition& out, const Report& report);

}  // namespace gpuwitness::http
