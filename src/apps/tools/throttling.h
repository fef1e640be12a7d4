// What `doctor` and `calibrate` count as a throttled GPU.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "model/reading.h"

namespace gpuwitness::tools {

// The driver lists this among the reasons for a low clock, although nothing holds the clock down.
constexpr std::string_view kIdleReason = "gpu_idle";

inline bool is_throttled(const Readings& readings) {
  return std::ranges::any_of(readings.throttle_reasons(),
                             [](const std::string& reason) { return reason != kIdleReason; });
}

}  // namespace gpuwitness::tools
