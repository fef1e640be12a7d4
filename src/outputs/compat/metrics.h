// Other tools' metric names. A value that nvidia-smi does not give has no series.
#pragma once

#include <string>

#include "model/report.h"

namespace gpuwitness::compat {

// gpud's own, and those of the sidecar that its users run beside it.
std::string gpud_metrics(const Report& report);
std::string dcgm_metrics(const Report& report);

}  // namespace gpuwitness::compat
