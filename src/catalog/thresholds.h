// The numbers in the rules about readings, which the policy can change or turn off.
#pragma once

#include <array>
#include <optional>

#include "base/document.h"
#include "base/enum_names.h"
#include "base/result.h"
#include "base/time.h"

namespace gpuwitness::catalog {

// docs/configuration.md says what each means.
enum class Threshold : uint8_t {
  kSlowClock,
  kSlowPower,
  kSlowUtilization,
  kSlowFor,
  kStalledUtilization,
  kStalledFor,
  kStalledGpus,
  kSlowdownClock,
  kTestFlops,
  kTestBandwidth,
  kPcieWidth,
  kPcieSpeed,
  kMemoryTemperature,
  kBanksWithoutSpareRows,
  kPastRemappedRows,
  kPastUncorrectedErrors,
  kPortRate,
  kAdapterPcieWidth,
  kEfaErrors,
};
constexpr auto names_of(Threshold) {
  return name_list("slow_clock", "slow_power", "slow_utilization", "slow_for", "stalled_utilization", "stalled_for",
                   "stalled_gpus", "slowdown_clock", "test_flops", "test_bandwidth", "pcie_width", "pcie_speed",
                   "memory_temperature", "banks_without_spare_rows", "past_remapped_rows", "past_uncorrected_errors",
                   "port_rate", "adapter_pcie_width", "efa_errors");
}

class Thresholds {
 public:
  Thresholds();

  // Both give nothing for one that is turned off, and its rule with it.
  std::optional<double> number(Threshold which) const { return values_[static_cast<size_t>(which)]; }
  std::optional<Duration> duration(Threshold which) const;

  // Makes a duration at most `length`, unless it is turned off.
  void shorten(Threshold which, Duration length);

  // The policy's section "thresholds".
  Result<> read(const Document& section);

 private:
  std::array<std::optional<double>, names_of(Threshold{}).size()> values_;  // a duration in seconds
};

}  // namespace gpuwitness::catalog
