#include "catalog/slowness.h"

#include <algorithm>

namespace gpuwitness::catalog {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double lower_median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[(values.size() - 1) / 2];
}

Pace median(std::span<const Pace> paces) {
  std::vector<double> clocks;
  std::vector<double> powers;
  for (const Pace& pace : paces) {
    clocks.push_back(pace.clock_mhz);
    powers.push_back(pace.power_watts);
  }
  return {median(std::move(clocks)), median(std::move(powers))};
}

bool is_slow(Pace own, Pace peers, const Thresholds& thresholds) {
  const auto clock = thresholds.number(Threshold::kSlowClock);
  const auto power = thresholds.number(Threshold::kSlowPower);
  if (!clock || !power || peers.clock_mhz <= 0 || peers.power_watts <= 0) return false;
  return own.clock_mhz <= *clock * peers.clock_mhz && own.power_watts <= *power * peers.power_watts;
}

std::optional<double> power_limit_of(const Readings& readings) {
  const auto enforced = readings.number(Field::kEnforcedPowerLimit);
  return enforced ? enforced : readings.number(Field::kPowerLimit);
}

}  // namespace gpuwitness::catalog
