// gpud's metrics of one GPU, for /metrics and for /v1/metrics.
#pragma once

#include <span>

#include "api/samples.h"

namespace gpuwitness::api {

struct GpudSeries {
  std::string name;
  std::string component;
  std::optional<double> (*value)(const Numbers&);
};

std::span<const GpudSeries> gpud_series();

}  // namespace gpuwitness::api
