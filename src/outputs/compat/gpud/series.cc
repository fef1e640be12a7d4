#include "outputs/compat/gpud/series.h"

#include <cmath>

namespace gpuwitness::compat {
namespace {

using enum Field;
using Value = std::optional<double>;

constexpr int kMib = 1 << 20;

template <Field kField, int kFactor = 1>
Value scaled(const outputs::Numbers& gpu) {
  return gpu[kField] ? Value(kFactor == 1 ? *gpu[kField] : std::round(*gpu[kField] * kFactor)) : std::nullopt;
}

template <Field kPart, Field kWhole>
Value percent(const outputs::Numbers& gpu) {
  return gpu[kPart] && gpu[kWhole] > 0 ? Value(std::round(10000 * *gpu[kPart] / *gpu[kWhole]) / 100) : std::nullopt;
}

template <ThrottleReason kReason>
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
  static const std::vector<GpudSeries> kSeries = {
      row("clock-speed", "clock_speed_graphics_mhz", scaled<kGraphicsClock>),
      row("clock-speed", "clock_speed_memory_mhz", scaled<kMemoryClock>),
      row("hw-slowdown", "clock_hw_slowdown", slowed<ThrottleReason::kHardwareSlowdown>),
      row("hw-slowdown", "clock_hw_slowdown_thermal", slowed<ThrottleReason::kHardwareThermal>),
      row("hw-slowdown", "clock_hw_slowdown_power_brake", slowed<ThrottleReason::kPowerBrake>),
      row("ecc", "ecc_aggregate_total_corrected", scaled<kEccCorrectedLifetime>),
      row("ecc", "ecc_aggregate_total_uncorrected", scaled<kEccUncorrectedLifetime>),
      row("ecc", "ecc_volatile_total_corrected", scaled<kEccCorrected>),
      row("ecc", "ecc_volatile_total_uncorrected", scaled<kEccUncorrected>),
      row("memory", "memory_total_bytes", scaled<kMemoryTotal, kMib>),
      row("memory", "memory_reserved_bytes", scaled<kMemoryReserved, kMib>),
      row("memory", "memory_used_bytes", scaled<kMemoryUsed, kMib>),
      row("memory", "memory_free_bytes", scaled<kMemoryFree, kMib>),
      row("memory", "memory_used_percent", percent<kMemoryUsed, kMemoryTotal>),
      row("nvlink", "nvlink_supported", has_nvlink),
      row("nvlink", "nvlink_feature_enabled", all_links_up),
      row("nvlink", "nvlink_replay_errors", scaled<kNvlinkReplays>),
      row("nvlink", "nvlink_recovery_errors", scaled<kNvlinkRecoveries>),
      row("nvlink", "nvlink_crc_errors", scaled<kNvlinkCrcErrors>),
      row("power", "power_current_usage_milli_watts", scaled<kPower, 1000>),
      row("power", "power_enforced_limit_milli_watts", scaled<kEnforcedPowerLimit, 1000>),
      row("power", "power_used_percent", percent<kPower, kEnforcedPowerLimit>),
      row("processes", "processes_running_total", scaled<kProcessCount>),
      row("remapped-rows", "remapped_rows_due_to_uncorrectable_errors", scaled<kRemappedUncorrectable>),
      row("remapped-rows", "remapped_rows_remapping_pending", scaled<kRemapPending>),
      row("remapped-rows", "remapped_rows_remapping_failed", scaled<kRemapFailed>),
      row("temperature", "temperature_current_celsius", scaled<kTemperature>),
      row("temperature", "temperature_current_hbm_celsius", scaled<kMemoryTemperature>),
      row("temperature", "temperature_margin_celsius", scaled<kTemperatureMargin>),
      row("utilization", "utilization_gpu_util_percent", scaled<kUtilization>),
      row("utilization", "utilization_memory_util_percent", scaled<kMemoryUtilization>),
      row("gpm", "gpm_gpu_sm_occupancy_percent", scaled<kSmOccupancy>),
      row("gpm", "gpm_gpu_int_util_percent", scaled<kIntegerActive>),
      row("gpm", "gpm_gpu_any_tensor_util_percent", scaled<kTensorActive>),
      row("gpm", "gpm_gpu_fp64_util_percent", scaled<kFp64Active>),
      row("gpm", "gpm_gpu_fp32_util_percent", scaled<kFp32Active>),
      row("gpm", "gpm_gpu_fp16_util_percent", scaled<kFp16Active>),
  };
  return kSeries;
}

}  // namespace gpuwitness::compat
