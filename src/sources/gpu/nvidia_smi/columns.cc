#include "sources/gpu/nvidia_smi/columns.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::gpu {
namespace {

using enum Field;
using enum CellType;

constexpr Column kColumns[] = {
    {"power.draw", kPower, kNumber},
    {"power.limit", kPowerLimit, kNumber},
    {"enforced.power.limit", kEnforcedPowerLimit, kNumber},
    {"power.default_limit", kDefaultPowerLimit, kNumber},
    {"temperature.gpu", kTemperature, kNumber},
    {"temperature.memory", kMemoryTemperature, kNumber},
    {"temperature.gpu.tlimit", kTemperatureMargin, kNumber},
    {"fan.speed", kFan, kNumber},
    {"clocks.sm", kSmClock, kNumber},
    {"clocks.max.sm", kMaxSmClock, kNumber},
    {"clocks.gr", kGraphicsClock, kNumber},
    {"clocks.mem", kMemoryClock, kNumber},
    {"clocks.max.mem", kMaxMemoryClock, kNumber},
    {"pstate", kPerformanceState, kText},
    {"clocks_throttle_reasons.active", kThrottleReasons, kThrottleMask, "clocks_event_reasons.active"},
    {"utilization.gpu", kUtilization, kNumber},
    {"utilization.memory", kMemoryUtilization, kNumber},
    {"utilization.encoder", kEncoderUtilization, kNumber},
    {"utilization.decoder", kDecoderUtilization, kNumber},
    {"memory.used", kMemoryUsed, kNumber},
    {"memory.free", kMemoryFree, kNumber},
    {"memory.reserved", kMemoryReserved, kNumber},
    {"memory.total", kMemoryTotal, kNumber},
    {"ecc.mode.current", kEccMode, kFlag},
    {"ecc.errors.corrected.volatile.total", kEccCorrected, kNumber},
    {"ecc.errors.uncorrected.volatile.total", kEccUncorrected, kNumber},
    {"ecc.errors.corrected.aggregate.total", kEccCorrectedLifetime, kNumber},
    {"ecc.errors.uncorrected.aggregate.total", kEccUncorrectedLifetime, kNumber},
    {"ecc.errors.uncorrected.aggregate.sram.thresholdExceeded", kSramThresholdExceeded, kFlag},
    {"remapped_rows.correctable", kRemappedCorrectable, kNumber},
    {"remapped_rows.uncorrectable", kRemappedUncorrectable, kNumber},
    {"remapped_rows.pending", kRemapPending, kFlag},
    {"remapped_rows.failure", kRemapFailed, kFlag},
    {"retired_pages.sbe", kRetiredSingleBit, kNumber},
    {"retired_pages.dbe", kRetiredDoubleBit, kNumber},
    {"retired_pages.pending", kRetirementPending, kFlag},
    {"pcie.link.gen.current", kPcieGeneration, kNumber},
    {"pcie.link.gen.max", kMaxPcieGeneration, kNumber},
    {"pcie.link.width.current", kPcieWidth, kNumber},
    {"pcie.link.width.max", kMaxPcieWidth, kNumber},
    {"fabric.state", kFabricState, kLabelledText},
    {"fabric.status", kFabricStatus, kLabelledText},
    {"fabric.health.summary", kFabricHealth, kText},
    {"fabric.health.bandwidth", kFabricBandwidth, kText},
    {"fabric.health.route_unhealthy", kFabricRouteUnhealthy, kText},
    {"fabric.health.incorrect_configuration", kFabricMisconfiguration, kText},
    {"gpu_recovery_action", kRecoveryAction, kText},
    {"reset_status.reset_required", kResetRequired, kFlag},
    {"reset_status.drain_and_reset_recommended", kDrainAndReset, kFlag},
    {"mig.mode.current", kMigMode, kFlag},
    {"persistence_mode", kPersistenceMode, kFlag},
    {"driver_version", kDriverVersion, kText},
    {"compute_cap", kComputeCapability, kText},
};

constexpr std::string_view kUnsupported[] = {
    "", "N/A", "[N/A]", "[Not Supported]", "[Requested functionality has been deprecated]", "[Function Not Found]",
};

// By bit. NVIDIA may add more, so an unknown one is kept by its number.
constexpr std::string_view kReasonNames[] = {
    "gpu_idle",
    "applications_clocks_setting",
    "sw_power_cap",
    "hw_slowdown",
    "sync_boost",
    "sw_thermal_slowdown",
    "hw_thermal_slowdown",
    "hw_power_brake_slowdown",
    "display_clock_setting",
};

std::optional<Reading::Value> read_value(std::string_view cell, CellType type) {
  switch (type) {
    case kText:
    case kLabelledText:
      return sanitize(cell, 100);
    case kNumber:
      if (const auto number = consume_decimal(cell); number && (cell.empty() || cell[0] == ' ')) return *number;
      return std::nullopt;
    case kFlag:
      if (cell == "Yes" || cell == "Enabled" || cell == "1") return true;
      if (cell == "No" || cell == "Disabled" || cell == "0") return false;
      return std::nullopt;
    case kThrottleMask:
      break;
  }
  const auto mask = consume(cell, "0x") ? parse_integer<uint64_t>(cell, 16) : std::nullopt;
  if (!mask) return std::nullopt;
  std::vector<std::string> reasons;
  for (size_t bit = 0; bit < 64; ++bit) {
    if ((*mask >> bit & 1) == 0) continue;
    reasons.push_back(bit < std::size(kReasonNames) ? std::string(kReasonNames[bit])
                                                    : fmt::format("0x{:x}", uint64_t{1} << bit));
  }
  return reasons;
}

}  // namespace

std::span<const Column> columns() { return kColumns; }

const Column* find_column(std::string_view field) {
  const auto* found = std::ranges::find_if(
      kColumns, [&](const Column& column) { return column.name == field || column.other_name == field; });
  return found == std::end(kColumns) ? nullptr : found;
}

Reading read_cell(std::string_view cell, CellType type, Time at) {
  cell = trim(cell);
  if (type == kLabelledText && (cell.starts_with("state ") || cell.starts_with("status ")))
    cell = trim(after(cell, " "));
  if (std::ranges::count(kUnsupported, cell) > 0) return {};
  if (cell.starts_with('[') && cell.ends_with(']'))
    return Reading::unavailable(sanitize(cell.substr(1, cell.size() - 2), 100));
  auto value = read_value(cell, type);
  return value ? Reading::observed(std::move(*value), at) : Reading::unavailable(sanitize(cell, 100));
}

std::string plain_cell(std::string_view cell) { return read_cell(cell, kText, {}).get<std::string>().value_or(""); }

}  // namespace gpuwitness::gpu
