// Every reading of a GPU, one row each. field.h and field.cc make the enum Field, its names and its FieldInfo from these.
// To add one, write a row here and a row in sources/gpu/nvidia_smi/columns.cc.
//
//   READING(id, name, unit, group, change policy, presence[, metric, help])
//
// field.h explains the columns. The order of the rows is the order of keys and series in the output, and means nothing
// else. Users' scripts, recordings and the ledger depend on the names and the metrics, so never rename one.

READING(kPower, "power_watts", kWatts, kPower, kNoisy, kExpected,
        "gpuwitness_gpu_power_watts", "Power draw.")
READING(kPowerLimit, "power_limit_watts", kWatts, kPower, kExact, kExpected,
        "gpuwitness_gpu_power_limit_watts", "The power limit that was asked for.")
READING(kEnforcedPowerLimit, "enforced_power_limit_watts", kWatts, kPower, kExact, kExpected,
        "gpuwitness_gpu_enforced_power_limit_watts", "The power limit in force.")
READING(kDefaultPowerLimit, "default_power_limit_watts", kWatts, kPower, kExact, kExpected,
        "gpuwitness_gpu_default_power_limit_watts", "The factory power limit.")

READING(kModulePower, "module_power_watts", kWatts, kJetson, kNoisy, kExpected,
        "gpuwitness_gpu_module_power_watts", "Power draw of the whole Jetson module.")
READING(kPowerMode, "power_mode", kNoUnit, kJetson, kExact, kExpected)

READING(kTemperature, "temperature_celsius", kCelsius, kCooling, kNoisy, kExpected,
        "gpuwitness_gpu_temperature_celsius", "Core temperature.")
READING(kMemoryTemperature, "memory_temperature_celsius", kCelsius, kCooling, kNoisy, kExpected,
        "gpuwitness_gpu_memory_temperature_celsius", "Memory temperature.")
READING(kTemperatureMargin, "temperature_margin_celsius", kCelsius, kCooling, kNoisy, kExpected,
        "gpuwitness_gpu_temperature_margin_celsius", "Degrees left before the GPU slows down.")
READING(kFan, "fan_percent", kPercent, kCooling, kNoisy, kExpected,
        "gpuwitness_gpu_fan_ratio", "Fan speed; it can exceed 1.")

READING(kSmClock, "sm_clock_mhz", kMegahertz, kClocks, kClockSteps, kExpected,
        "gpuwitness_gpu_sm_clock_hertz", "SM clock.")
READING(kMaxSmClock, "max_sm_clock_mhz", kMegahertz, kClocks, kExact, kExpected,
        "gpuwitness_gpu_max_sm_clock_hertz", "Highest SM clock.")
// It moves with the SM clock, whose changes are recorded.
READING(kGraphicsClock, "graphics_clock_mhz", kMegahertz, kClocks, kIgnored, kExpected,
        "gpuwitness_gpu_graphics_clock_hertz", "Graphics clock.")
READING(kMemoryClock, "memory_clock_mhz", kMegahertz, kClocks, kClockSteps, kExpected,
        "gpuwitness_gpu_memory_clock_hertz", "Memory clock.")
READING(kMaxMemoryClock, "max_memory_clock_mhz", kMegahertz, kClocks, kExact, kExpected,
        "gpuwitness_gpu_max_memory_clock_hertz", "Highest memory clock.")
READING(kPerformanceState, "performance_state", kNoUnit, kClocks, kNoisy, kExpected)
READING(kThrottleReasons, "throttle_reasons", kNoUnit, kClocks, kExact, kExpected)

READING(kUtilization, "utilization_percent", kPercent, kLoad, kNoisy, kExpected,
        "gpuwitness_gpu_utilization_ratio", "Share of time in which a kernel ran.")
READING(kMemoryUtilization, "memory_utilization_percent", kPercent, kLoad, kNoisy, kExpected,
        "gpuwitness_gpu_memory_utilization_ratio", "Share of time in which memory was read or written.")
READING(kEncoderUtilization, "encoder_utilization_percent", kPercent, kLoad, kNoisy, kExpected,
        "gpuwitness_gpu_encoder_utilization_ratio", "Share of time in which the video encoder ran.")
READING(kDecoderUtilization, "decoder_utilization_percent", kPercent, kLoad, kNoisy, kExpected,
        "gpuwitness_gpu_decoder_utilization_ratio", "Share of time in which the video decoder ran.")

READING(kMemoryUsed, "memory_used_mib", kMebibytes, kMemory, kNoisy, kExpected,
        "gpuwitness_gpu_memory_used_bytes", "Memory in use.")
READING(kMemoryFree, "memory_free_mib", kMebibytes, kMemory, kNoisy, kExpected,
        "gpuwitness_gpu_memory_free_bytes", "Free memory.")
READING(kMemoryReserved, "memory_reserved_mib", kMebibytes, kMemory, kExact, kExpected,
        "gpuwitness_gpu_memory_reserved_bytes", "Memory that the driver keeps.")
READING(kMemoryTotal, "memory_total_mib", kMebibytes, kMemory, kExact, kExpected,
        "gpuwitness_gpu_memory_total_bytes", "All memory.")

READING(kEccMode, "ecc_mode", kNoUnit, kSetup, kExact, kExpected,
        "gpuwitness_gpu_ecc_enabled", "1 while ECC is on.")

READING(kEccCorrected, "ecc_corrected_volatile", kNoUnit, kEccErrors, kNoisy, kExpected,
        "gpuwitness_gpu_ecc_corrected_volatile_total", "Corrected memory errors since the driver was loaded.")
READING(kEccUncorrected, "ecc_uncorrected_volatile", kNoUnit, kEccErrors, kExact, kExpected,
        "gpuwitness_gpu_ecc_uncorrected_volatile_total", "Uncorrectable memory errors since the driver was loaded.")
READING(kEccCorrectedLifetime, "ecc_corrected_aggregate", kNoUnit, kEccErrors, kNoisy, kExpected,
        "gpuwitness_gpu_ecc_corrected_aggregate_total", "Corrected memory errors in the GPU's life.")
READING(kEccUncorrectedLifetime, "ecc_uncorrected_aggregate", kNoUnit, kEccErrors, kExact, kExpected,
        "gpuwitness_gpu_ecc_uncorrected_aggregate_total", "Uncorrectable memory errors in the GPU's life.")
READING(kSramThresholdExceeded, "sram_threshold_exceeded", kNoUnit, kEccErrors, kExact, kExpected,
        "gpuwitness_gpu_sram_threshold_exceeded", "1 after too many uncorrectable SRAM errors.")
// Not of the group kRowRemap, which older drivers are asked for in a call that lacks it.
READING(kBanksWithoutSpareRows, "banks_without_spare_rows", kNoUnit, kEccErrors, kExact, kOptional,
        "gpuwitness_gpu_banks_without_spare_rows", "Memory banks that can replace no further row.")

READING(kRemappedCorrectable, "remapped_rows_correctable", kNoUnit, kRowRemap, kExact, kExpected,
        "gpuwitness_gpu_remapped_rows_correctable_total", "Rows replaced after corrected errors.")
READING(kRemappedUncorrectable, "remapped_rows_uncorrectable", kNoUnit, kRowRemap, kExact, kExpected,
        "gpuwitness_gpu_remapped_rows_uncorrectable_total", "Rows replaced after uncorrectable errors.")
READING(kRemapPending, "row_remap_pending", kNoUnit, kRowRemap, kExact, kExpected,
        "gpuwitness_gpu_row_remap_pending", "1 while a row waits for a reset.")
READING(kRemapFailed, "row_remap_failed", kNoUnit, kRowRemap, kExact, kExpected,
        "gpuwitness_gpu_row_remap_failed", "1 if a row could not be replaced.")

READING(kRetiredSingleBit, "retired_pages_single_bit", kNoUnit, kRetiredPages, kExact, kExpected,
        "gpuwitness_gpu_retired_pages_single_bit_total", "Pages retired after corrected errors.")
READING(kRetiredDoubleBit, "retired_pages_double_bit", kNoUnit, kRetiredPages, kExact, kExpected,
        "gpuwitness_gpu_retired_pages_double_bit_total", "Pages retired after uncorrectable errors.")
READING(kRetirementPending, "retired_pages_pending", kNoUnit, kRetiredPages, kExact, kExpected,
        "gpuwitness_gpu_retired_pages_pending", "1 while a page waits for a reset.")

READING(kPcieGeneration, "pcie_generation", kNoUnit, kPcie, kNoisy, kExpected,
        "gpuwitness_gpu_pcie_generation", "PCIe generation now; an idle GPU lowers it.")
READING(kMaxPcieGeneration, "max_pcie_generation", kNoUnit, kPcie, kExact, kExpected,
        "gpuwitness_gpu_max_pcie_generation", "Highest PCIe generation in this machine.")
READING(kPcieWidth, "pcie_width", kNoUnit, kPcie, kExact, kExpected,
        "gpuwitness_gpu_pcie_lanes", "PCIe lanes in use.")
READING(kMaxPcieWidth, "max_pcie_width", kNoUnit, kPcie, kExact, kExpected,
        "gpuwitness_gpu_max_pcie_lanes", "PCIe lanes that the GPU has.")

READING(kNvlinksUp, "nvlinks_up", kNoUnit, kNvlink, kExact, kOptional,
        "gpuwitness_gpu_nvlinks_up", "NVLinks that are up.")
READING(kNvlinksInactive, "nvlinks_inactive", kNoUnit, kNvlink, kExact, kOptional,
        "gpuwitness_gpu_nvlinks_inactive", "NVLinks that are down or not cabled.")

READING(kFabricState, "fabric_state", kNoUnit, kFabric, kExact, kExpected)
// These are N/A while the GPU registers with the fabric.
READING(kFabricStatus, "fabric_status", kNoUnit, kFabric, kExact, kOptional)
READING(kFabricHealth, "fabric_health", kNoUnit, kFabric, kExact, kOptional)
READING(kFabricBandwidth, "fabric_bandwidth", kNoUnit, kFabric, kExact, kOptional)
READING(kFabricRouteUnhealthy, "fabric_route_unhealthy", kNoUnit, kFabric, kExact, kOptional)
READING(kFabricMisconfiguration, "fabric_misconfiguration", kNoUnit, kFabric, kExact, kOptional)

READING(kRecoveryAction, "recovery_action", kNoUnit, kRecovery, kExact, kExpected)
READING(kResetRequired, "reset_required", kNoUnit, kRecovery, kExact, kExpected)
READING(kDrainAndReset, "drain_and_reset_recommended", kNoUnit, kRecovery, kExact, kExpected)

READING(kMigMode, "mig_mode", kNoUnit, kSetup, kExact, kExpected,
        "gpuwitness_gpu_mig_enabled", "1 while MIG is on.")
READING(kPersistenceMode, "persistence_mode", kNoUnit, kSetup, kExact, kExpected,
        "gpuwitness_gpu_persistence_enabled", "1 while persistence mode is on.")

READING(kProcessCount, "process_count", kNoUnit, kProcesses, kNoisy, kOptional,
        "gpuwitness_gpu_processes", "Compute processes that the agent can see.")

READING(kDriverVersion, "driver_version", kNoUnit, kSetup, kExact, kExpected)
READING(kVbiosVersion, "vbios_version", kNoUnit, kSetup, kExact, kOptional)
READING(kComputeCapability, "compute_capability", kNoUnit, kSetup, kExact, kExpected)

READING(kPcieReplays, "pcie_replays", kNoUnit, kPcie, kIgnored, kExtra)
READING(kPcieReceived, "pcie_received_mb_per_second", kMegabytesPerSecond, kPcie, kIgnored, kExtra)
READING(kPcieSent, "pcie_sent_mb_per_second", kMegabytesPerSecond, kPcie, kIgnored, kExtra)

READING(kNvlinkReplays, "nvlink_replay_errors", kNoUnit, kNvlink, kIgnored, kExtra)
READING(kNvlinkRecoveries, "nvlink_recovery_errors", kNoUnit, kNvlink, kIgnored, kExtra)
READING(kNvlinkCrcErrors, "nvlink_crc_errors", kNoUnit, kNvlink, kIgnored, kExtra)

READING(kEngineActive, "engine_active_percent", kPercent, kActivity, kIgnored, kExtra)
READING(kSmOccupancy, "sm_occupancy_percent", kPercent, kActivity, kIgnored, kExtra)
READING(kIntegerActive, "integer_active_percent", kPercent, kActivity, kIgnored, kExtra)
READING(kTensorActive, "tensor_active_percent", kPercent, kActivity, kIgnored, kExtra)
READING(kDramActive, "dram_active_percent", kPercent, kActivity, kIgnored, kExtra)
READING(kFp64Active, "fp64_active_percent", kPercent, kActivity, kIgnored, kExtra)
READING(kFp32Active, "fp32_active_percent", kPercent, kActivity, kIgnored, kExtra)
READING(kFp16Active, "fp16_active_percent", kPercent, kActivity, kIgnored, kExtra)
