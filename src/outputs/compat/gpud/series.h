// gpud's metrics of one GPU, for /metrics and for /v1/metrics.
#pragma once

#include <span>

#include "outputs/common/samples.h"

namespace gpuwitness::compat {

struct GpudSeries {
  std::string name;
  std::string component;
  std::optional<double> (*value)(const outputs::Numbers&);
};

std::span<const GpudSeries> gpud_series();

}  // namespace gpuwitness::compat
