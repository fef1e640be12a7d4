#include "outputs/http/reading_metrics.h"

#include <algorithm>
#include <set>

namespace gpuwitness::http {
namespace {

using enum Field;

enum class Unit : uint8_t { kBase, kPercent, kMegahertz, kMebibyte };

struct Series {
  Field field;
  std::string_view name;
  std::string_view help;
  Unit unit = Unit::kBase;
};

// clang-format off
constexpr Series kSeries[] = {
    {kPower, "gpuwitness_gpu_power_watts", "Power draw."},
    {kPowerLimit, "gpuwitness_gpu_power_limit_watts", "The power limit that was asked for."},
    {kEnforcedPowerLimit, "gpuwitness_gpu_enforced_power_limit_watts", "The power limit in force."},
    {kDefaultPowerLimit, "gpuwitness_gpu_default_power_limit_watts", "The factory power limit."},
    {kModulePower, "gpuwitness_gpu_module_power_watts", "Power draw of the whole Jetson module."},
    {kTemperature, "gpuwitness_gpu_temperature_celsius", "Core temperature."},
    {kMemoryTemperature, "gpuwitness_gpu_memory_temperature_celsius", "Memory temperature."},
    {kTemperatureMargin, "gpuwitness_gpu_temperature_margin_celsius", "Degrees left before the GPU slows down."},
    {kFan, "gpuwitness_gpu_fan_ratio", "Fan speed; it can exceed 1.", Unit::kPercent},
    {kSmClock, "gpuwitness_gpu_sm_clock_hertz", "SM clock.", Unit::kMegahertz},
    {kMaxSmClock, "gpuwitness_gpu_max_sm_clock_hertz", "Highest SM clock.", Unit::kMegahertz},
    {kGraphicsClock, "gpuwitness_gpu_graphics_clock_hertz", "Graphics clock.", Unit::kMegahertz},
    {kMemoryClock, "gpuwitness_gpu_memory_clock_hertz", "Memory clock.", Unit::kMegahertz},
    {kMaxMemoryClock, "gpuwitness_gpu_max_memory_clock_hertz", "Highest memory clock.", Unit::kMegahertz},
    {kUtilization, "gpuwitness_gpu_utilization_ratio", "Share of time in which a kernel ran.", Unit::kPercent},
    {kMemoryUtilization, "gpuwitness_gpu_memory_utilization_ratio", "Share of time in which memory was read or written.", Unit::kPercent},
    {kEncoderUtilization, "gpuwitness_gpu_encoder_utilization_ratio", "Share of time in which the video encoder ran.", Unit::kPercent},
    {kDecoderUtilization, "gpuwitness_gpu_decoder_utilization_ratio", "Share of time in which the video decoder ran.", Unit::kPercent},
    {kMemoryUsed, "gpuwitness_gpu_memory_used_bytes", "Memory in use.", Unit::kMebibyte},
    {kMemoryFree, "gpuwitness_gpu_memory_free_bytes", "Free memory.", Unit::kMebibyte},
    {kMemoryReserved, "gpuwitness_gpu_memory_reserved_bytes", "Memory that the driver keeps.", Unit::kMebibyte},
    {kMemoryTotal, "gpuwitness_gpu_memory_total_bytes", "All memory.", Unit::kMebibyte},
    {kEccMode, "gpuwitness_gpu_ecc_enabled", "1 while ECC is on."},
    {kEccCorrected, "gpuwitness_gpu_ecc_corrected_volatile_total", "Corrected memory errors since the driver was loaded."},
    {kEccUncorrected, "gpuwitness_gpu_ecc_uncorrected_volatile_total", "Uncorrectable memory errors since the driver was loaded."},
    {kEccCorrectedLifetime, "gpuwitness_gpu_ecc_corrected_aggregate_total", "Corrected memory errors in the card's life."},
    {kEccUncorrectedLifetime, "gpuwitness_gpu_ecc_uncorrected_aggregate_total", "Uncorrectable memory errors in the card's life."},
    {kSramThresholdExceeded, "gpuwitness_gpu_sram_threshold_exceeded", "1 after too many uncorrectable SRAM errors."},
    {kRemappedCorrectable, "gpuwitness_gpu_remapped_rows_correctable_total", "Rows replaced after corrected errors."},
    {kRemappedUncorrectable, "gpuwitness_gpu_remapped_rows_uncorrectable_total", "Rows replaced after uncorrectable errors."},
    {kRemapPending, "gpuwitness_gpu_row_remap_pending", "1 while a row waits for a reset."},
    {kRemapFailed, "gpuwitness_gpu_row_remap_failed", "1 if a row could not be replaced."},
    {kRetiredSingleBit, "gpuwitness_gpu_retired_pages_single_bit_total", "Pages retired after corrected errors."},
    {kRetiredDoubleBit, "gpuwitness_gpu_retired_pages_double_bit_total", "Pages retired after uncorrectable errors."},
    {kRetirementPending, "gpuwitness_gpu_retired_pages_pending", "1 while a page waits for a reset."},
    {kPcieGeneration, "gpuwitness_gpu_pcie_generation", "PCIe generation now; an idle GPU lowers it."},
    {kMaxPcieGeneration, "gpuwitness_gpu_max_pcie_generation", "Highest PCIe generation in this machine."},
    {kPcieWidth, "gpuwitness_gpu_pcie_lanes", "PCIe lanes in use."},
    {kMaxPcieWidth, "gpuwitness_gpu_max_pcie_lanes", "PCIe lanes that the card has."},
    {kNvlinksUp, "gpuwitness_gpu_nvlinks_up", "NVLinks that are up."},
    {kNvlinksInactive, "gpuwitness_gpu_nvlinks_inactive", "NVLinks that are down or not cabled."},
    {kMigMode, "gpuwitness_gpu_mig_enabled", "1 while MIG is on."},
    {kPersistenceMode, "gpuwitness_gpu_persistence_enabled", "1 while persistence mode is on."},
    {kProcessCount, "gpuwitness_gpu_processes", "Compute processes that the agent can see."},
};
// clang-format on

// These have a series even while they do not apply, so that a graph of them has no gaps.
constexpr std::string_view kUsualReasons[] = {"sw_power_cap", "hw_slowdown", "sw_thermal_slowdown",
                                              "hw_thermal_slowdown", "hw_power_brake_slowdown"};

double in_base_unit(double value, Unit unit) {
  if (unit == Unit::kPercent) return value / 100;
  return value * (unit == Unit::kMegahertz ? 1e6 : unit == Unit::kMebibyte ? 1 << 20 : 1);
}

}  // namespace

void write_readings(net::Exposition& out, const Report& report) {
  std::vector<std::pair<std::string, const Readings*>> gpus;
  gpus.reserve(report.gpus.size());
  for (const GpuReport& gpu : report.gpus) gpus.emplace_back(gpu.pci.text(), &gpu.readings);

  for (const Series& series : kSeries) {
    out.family(series.name, series.name.ends_with("_total") ? "counter" : "gauge", series.help);
    for (const auto& [pci, readings] : gpus) {
      if (const auto number = readings->number(series.field))
        out.sample({{"pci", pci}}, in_base_unit(*number, series.unit));
      if (const auto flag = readings->flag(series.field)) out.sample({{"pci", pci}}, *flag ? 1 : 0);
    }
  }

  out.family("gpuwitness_gpu_throttle_reason", "gauge", "1 while this reason holds the clock down.");
  for (const auto& [pci, readings] : gpus) {
    const auto active = (*readings)[kThrottleReasons].get<std::vector<std::string>>();
    if (!active) continue;
    for (const std::string& reason : std::set(active->begin(), active->end()))
      out.sample({{"pci", pci}, {"reason", reason}}, 1);
    for (const std::string_view reason : kUsualReasons) {
      if (std::ranges::count(*active, reason) == 0) out.sample({{"pci", pci}, {"reason", reason}}, 0);
    }
  }
}

}  // namespace gpuwitness::http
