#pragma once

#include <cstdint>

#include "model/enums.h"

namespace gpuwitness {

// What can be read of a GPU. Related fields stand together, and code names such groups by their first and last.
enum class Field : uint8_t {
  kPower,
  kPowerLimit,
  kEnforcedPowerLimit,
  kDefaultPowerLimit,
  kModulePower,
  kPowerMode,
  kTemperature,
  kMemoryTemperature,
  kTemperatureMargin,
  kFan,
  kSmClock,
  kMaxSmClock,
  kGraphicsClock,
  kMemoryClock,
  kMaxMemoryClock,
  kPerformanceState,
  kThrottleReasons,
  kUtilization,
  kMemoryUtilization,
  kEncoderUtilization,
  kDecoderUtilization,
  kMemoryUsed,
  kMemoryFree,
  kMemoryReserved,
  kMemoryTotal,
  kEccMode,
  kEccCorrected,
  kEccUncorrected,
  kEccCorrectedLifetime,
  kEccUncorrectedLifetime,
  kSramThresholdExceeded,
  kRemappedCorrectable,
  kRemappedUncorrectable,
  kRemapPending,
  kRemapFailed,
  kRetiredSingleBit,
  kRetiredDoubleBit,
  kRetirementPending,
  kPcieGeneration,
  kMaxPcieGeneration,
  kPcieWidth,
  kMaxPcieWidth,
  kNvlinksUp,
  kNvlinksInactive,
  kFabricState,
  kFabricStatus,
  kFabricHealth,
  kFabricBandwidth,
  kFabricRouteUnhealthy,
  kFabricMisconfiguration,
  kRecoveryAction,
  kResetRequired,
  kDrainAndReset,
  kMigMode,
  kPersistenceMode,
  kProcessCount,
  kDriverVersion,
  kComputeCapability,
  // From here on: asked for seldom, or only for other tools' metrics; their absence means nothing.
  kPcieReplays,
  kPcieReceived,
  kPcieSent,
  kNvlinkReplays,
  kNvlinkRecoveries,
  kNvlinkCrcErrors,
  kEngineActive,
  kSmOccupancy,
  kIntegerActive,
  kTensorActive,
  kDramActive,
  kFp64Active,
  kFp32Active,
  kFp16Active,
};
constexpr auto names_of(Field) {
  return name_list(
      "power_watts", "power_limit_watts", "enforced_power_limit_watts", "default_power_limit_watts",
      "module_power_watts", "power_mode", "temperature_celsius", "memory_temperature_celsius",
      "temperature_margin_celsius", "fan_percent", "sm_clock_mhz", "max_sm_clock_mhz", "graphics_clock_mhz",
      "memory_clock_mhz", "max_memory_clock_mhz", "performance_state", "throttle_reasons", "utilization_percent",
      "memory_utilization_percent", "encoder_utilization_percent", "decoder_utilization_percent", "memory_used_mib",
      "memory_free_mib", "memory_reserved_mib", "memory_total_mib", "ecc_mode", "ecc_corrected_volatile",
      "ecc_uncorrected_volatile", "ecc_corrected_aggregate", "ecc_uncorrected_aggregate", "sram_threshold_exceeded",
      "remapped_rows_correctable", "remapped_rows_uncorrectable", "row_remap_pending", "row_remap_failed",
      "retired_pages_single_bit", "retired_pages_double_bit", "retired_pages_pending", "pcie_generation",
      "max_pcie_generation", "pcie_width", "max_pcie_width", "nvlinks_up", "nvlinks_inactive", "fabric_state",
      "fabric_status", "fabric_health", "fabric_bandwidth", "fabric_route_unhealthy", "fabric_misconfiguration",
      "recovery_action", "reset_required", "drain_and_reset_recommended", "mig_mode", "persistence_mode",
      "process_count", "driver_version", "compute_capability", "pcie_replays", "pcie_received_mb_per_second",
      "pcie_sent_mb_per_second", "nvlink_replay_errors", "nvlink_recovery_errors", "nvlink_crc_errors",
      "engine_active_percent", "sm_occupancy_percent", "integer_active_percent", "tensor_active_percent",
      "dram_active_percent", "fp64_active_percent", "fp32_active_percent", "fp16_active_percent");
}
constexpr size_t kFieldCount = names_of(Field{}).size();
static_assert(kFieldCount == static_cast<size_t>(Field::kFp16Active) + 1);

constexpr auto kAllFields = [] {
  std::array<Field, kFieldCount> fields{};
  for (size_t i = 0; i < kFieldCount; ++i) fields[i] = static_cast<Field>(i);
  return fields;
}();

constexpr bool in_group(Field field, Field first, Field last) { return field >= first && field <= last; }
constexpr bool is_extra(Field field) { return field >= Field::kPcieReplays; }

}  // namespace gpuwitness
