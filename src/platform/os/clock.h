// The system's clocks. Any thread may call these functions, and none blocks.
#pragma once

#include "base/time.h"

namespace gpuwitness::os {

// The uptime is CLOCK_MONOTONIC, the clock nearest to the kernel log's own.
inline Moment now() {
  using std::chrono::floor;
  return {floor<Duration>(std::chrono::system_clock::now()),
          floor<Duration>(std::chrono::steady_clock::now().time_since_epoch())};
}

}  // namespace gpuwitness::os
