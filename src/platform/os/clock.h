// The system's clocks. Any thread may call these functions, and none blocks.
#pragma once

#include <ctime>

#include "base/time.h"

namespace gpuwitness::os {

// The uptime is CLOCK_MONOTONIC, the clock nearest to the kernel log's own.
inline Moment now() {
  using std::chrono::floor;
  return {floor<Duration>(std::chrono::system_clock::now()),
          floor<Duration>(std::chrono::steady_clock::now().time_since_epoch())};
}

// How far local time was ahead of UTC at the first call.
inline Duration utc_offset() {
  static const Duration kOffset = [] {
    const std::time_t time = std::time(nullptr);
    std::tm local{};
    localtime_r(&time, &local);
    return std::chrono::seconds(local.tm_gmtoff);
  }();
  return kOffset;
}

}  // namespace gpuwitness::os
