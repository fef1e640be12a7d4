#include "outputs/compat/gpud/series.h"

#include <cmath>

namespace gpuwitness::compat {
namespace {

using enum Field;
using Value = std::optional<double>;

constexpr int kMib = 1 << 20;

template <Field kField, int kFactor = 1>
Value times(const outputs::Numbers& gpu) {
  return gpu[kField] ? Value(kFactor == 1 ? *gpu[kField] : std::round(*gpu[kField] * kFactor)) : std::nullopt;
}

template <Field kPart, Field kWhole>
Value percent(const outputs::Numbers& gpu) {
  return gpu[kPart] && gpu[kWhole] > 0 ? Value(std::round(10000 * *gpu[kPart] / *gpu[kWhole]) / 100) : std::nullopt;
}

template <outputs::Numbers::Slowdown kReason>
Value slowed(const outputs::Numbers& gpu) {
  return gpu.slowed_by(kReason);
}

Value has_nvlink(const outputs::Numbers& gpu) { return gpu[kNvlinksUp] ? Value(1) : std::nullopt; }
Value all_links_up(const outputs::Numbers& gpu) {
  return gpu[kNvlinksInactive] ? Value(gpu[kNvlinksUp] > 0 && gpu[kNvlinksInactive] == 0) : std::nullopt;
}

GpudSeries row(std::string_view component, std::string_view name, Value (*value)(const outputs::Numbers&)) {
  return {fmt::format("accelerator_nvidia_{}", name), fmt::format("accelerator-nvidia-{}", component), value};
}

}  // namespace

std::span<const GpudSeries> gpud_series() {
  using enum outputs::Numbers::Slowdown;
  static const std::vector<GpudSeries> kSeries = {
      row("clock-speed", "clock_speed_graphics_mhz", times<kGraphicsClock>),
      row("clock-speed", "clock_speed_memory_mhz", times<kMemoryClock>),
      row("hw-slowdown", "clock_hw_slowdown", slowed<kHardware>),
      row("hw-slowdown", "clock_hw_slowdown_thermal", slowed<kThermal>),
      row("hw-slowdown", "clock_hw_slowdown_power_brake", slowed<kPowerBrake>),
      row("ecc", "ecc_aggregate_total_corrected", times<kEccCorrectedLifetime>),
      row("ecc", "ecc_aggregate_total_uncorrected", times<kEccUncorrectedLifetime>),
      row("ecc", "ecc_volatile_total_corrected", times<kEccCorrected>),
      row("ecc", "ecc_volatile_total_uncorrected", times<kEccUncorrected>),
      row("memory", "memory_total_bytes", times<kMemoryTotal, kMib>),
      row("memory", "memory_reserved_bytes", times<kMemoryReserved, kMib>),
      row("memory", "memory_used_bytes", times<kMemoryUsed, kMib>),
      row("memory", "memory_free_bytes", times<kMemoryFree, kMib>),
      row("memory", "memory_used_percent", percent<kMemoryUsed, kMemoryTotal>),
      row("nvlink", "nvlink_supported", has_nvlink),
      row("nvlink", "nvlink_feature_enabled", all_links_up),
      row("nvlink", "nvlink_replay_errors", times<kNvlinkReplays>),
      row("nvlink", "nvlink_recovery_errors", times<kNvlinkRecoveries>),
      row("nvlink", "nvlink_crc_errors", times<kNvlinkCrcErrors>),
      row("power", "power_current_usage_milli_watts", times<kPower, 1000>),
      row("power", "power_enforced_limit_milli_watts", times<kEnforcedPowerLimit, 1000>),
      row("power", "power_used_percent", percent<kPower, kEnforcedPowerLimit>),
      row("processes", "processes_running_total", times<kProcessCount>),
      row("remapped-rows", "remapped_rows_due_to_uncorrectable_errors", times<kRemappedUncorrectable>),
      row("remapped-rows", "remapped_rows_remapping_pending", times<kRemapPending>),
      row("remapped-rows", "remapped_rows_remapping_failed", times<kRemapFailed>),
      row("temperature", "temperature_current_celsius", times<kTemperature>),
      row("temperature", "temperature_current_hbm_celsius", times<kMemoryTemperature>),
      row("temperature", "temperature_margin_celsius", times<kTemperatureMargin>),
      row("utilization", "utilization_gpu_util_percent", times<kUtilization>),
      row("utilization", "utilization_memory_util_percent", times<kMemoryUtilization>),
      row("gpm", "gpm_gpu_sm_occupancy_percent", times<kSmOccupancy>),
      row("gpm", "gpm_gpu_int_util_percent", times<kIntegerActive>),
      row("gpm", "gpm_gpu_any_tensor_util_percent", times<kTensorActive>),
      row("gpm", "gpm_gpu_fp64_util_percent", times<kFp64Active>),
      row("gpm", "gpm_gpu_fp32_util_percent", times<kFp32Active>),
      row("gpm", "gpm_gpu_fp16_util_percent", times<kFp16Active>),
  };
  return kSeries;
}

}  // namespace gpuwitness::compat
