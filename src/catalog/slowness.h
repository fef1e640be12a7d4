// When a busy GPU is slower than its peers. The agent, `doctor` and `fleet --slow` all ask here. Pure.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "catalog/thresholds.h"
#include "model/reading.h"

namespace gpuwitness::catalog {

// What a GPU does while it is busy.
struct Pace {
  double clock_mhz = 0;
  double power_watts = 0;
};

// None may be empty.
double median(std::vector<double> values);
Pace median(std::span<const Pace> paces);
// The highest of the values that more than half of them reach.
double lower_median(std::vector<double> values);

// A healthy GPU loses clock because it has reached its power limit. A slow one loses clock with power to spare.
bool is_slow(Pace own, Pace peers, const Thresholds& thresholds);

// Whether the GPU does enough to count as seen under load.
inline bool is_working(const Readings& readings) { return readings.number(Field::kUtilization).value_or(0) >= 50; }

// Only GPUs with the same one are peers.
std::optional<double> power_limit_of(const Readings& readings);

}  // namespace gpuwitness::catalog
