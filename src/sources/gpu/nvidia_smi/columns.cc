#include "sources/gpu/nvidia_smi/columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace gpuwitness::gpu {
namespace {

// One row for each reading of model/field_table.inc that nvidia-smi gives.
std::vector<Column> all_columns() {
  using enum Field;
  using enum SmiQuery;
  using enum CellType;
  return {
      {kPower, kGpus, "power.draw", kNumber},
      {kPowerLimit, kGpus, "power.limit", kNumber},
      {kEnforcedPowerLimit, kGpus, "enforced.power.limit", kNumber},
      {kDefaultPowerLimit, kGpus, "power.default_limit", kNumber},
      {kTemperature, kGpus, "temperature.gpu", kNumber},
      {kMemoryTemperature, kGpus, "temperature.memory", kNumber},
      {kTemperatureMargin, kGpus, "temperature.gpu.tlimit", kNumber},
      {kFan, kGpus, "fan.speed", kNumber},
      {kSmClock, kGpus, "clocks.sm", kNumber},
      {kMaxSmClock, kGpus, "clocks.max.sm", kNumber},
      {kGraphicsClock, kGpus, "clocks.gr", kNumber},
      {kMemoryClock, kGpus, "clocks.mem", kNumber},
      {kMaxMemoryClock, kGpus, "clocks.max.mem", kNumber},
      {kPerformanceState, kGpus, "pstate", kText},
      {kThrottleReasons, kGpus, "clocks_throttle_reasons.active", kThrottleMask, "clocks_event_reasons.active"},
      {kUtilization, kGpus, "utilization.gpu", kNumber},
      {kMemoryUtilization, kGpus, "utilization.memory", kNumber},
      {kEncoderUtilization, kGpus, "utilization.encoder", kNumber},
      {kDecoderUtilization, kGpus, "utilization.decoder", kNumber},
      {kMemoryUsed, kGpus, "memory.used", kNumber},
      {kMemoryFree, kGpus, "memory.free", kNumber},
      {kMemoryReserved, kGpus, "memory.reserved", kNumber},
      {kMemoryTotal, kGpus, "memory.total", kNumber},
      {kEccMode, kGpus, "ecc.mode.current", kFlag},
      {kEccCorrected, kGpus, "ecc.errors.corrected.volatile.total", kNumber},
      {kEccUncorrected, kGpus, "ecc.errors.uncorrected.volatile.total", kNumber},
      {kEccCorrectedLifetime, kGpus, "ecc.errors.corrected.aggregate.total", kNumber},
      {kEccUncorrectedLifetime, kGpus, "ecc.errors.uncorrected.aggregate.total", kNumber},
      {kSramThresholdExceeded, kGpus, "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded", kFlag},
      {kRemappedCorrectable, kGpus, "remapped_rows.correctable", kNumber},
      {kRemappedUncorrectable, kGpus, "remapped_rows.uncorrectable", kNumber},
      {kRemapPending, kGpus, "remapped_rows.pending", kFlag},
      {kRemapFailed, kGpus, "remapped_rows.failure", kFlag},
      {kBanksWithoutSpareRows, kGpus, "remapped_rows.histogram.none", kNumber},
      {kRetiredSingleBit, kGpus, "retired_pages.sbe", kNumber},
      {kRetiredDoubleBit, kGpus, "retired_pages.dbe", kNumber},
      {kRetirementPending, kGpus, "retired_pages.pending", kFlag},
      {kPcieGeneration, kGpus, "pcie.link.gen.current", kNumber},
      {kMaxPcieGeneration, kGpus, "pcie.link.gen.max", kNumber},
      {kPcieWidth, kGpus, "pcie.link.width.current", kNumber},
      {kMaxPcieWidth, kGpus, "pcie.link.width.max", kNumber},
      {kFabricState, kGpus, "fabric.state", kLabelledText},
      {kFabricStatus, kGpus, "fabric.status", kLabelledText},
      {kFabricHealth, kGpus, "fabric.health.summary", kText},
      {kFabricBandwidth, kGpus, "fabric.health.bandwidth", kText},
      {kFabricRouteUnhealthy, kGpus, "fabric.health.route_unhealthy", kText},
      {kFabricMisconfiguration, kGpus, "fabric.health.incorrect_configuration", kText},
      {kRecoveryAction, kGpus, "gpu_recovery_action", kText},
      {kResetRequired, kGpus, "reset_status.reset_required", kFlag},
      {kDrainAndReset, kGpus, "reset_status.drain_and_reset_recommended", kFlag},
      {kMigMode, kGpus, "mig.mode.current", kFlag},
      {kPersistenceMode, kGpus, "persistence_mode", kFlag},
      {kDriverVersion, kGpus, "driver_version", kText},
      {kVbiosVersion, kGpus, "vbios_version", kText},
      {kComputeCapability, kGpus, "compute_cap", kText},

      // These have calls of their own. SlowReadings decides how often each is made.
      {kProcessCount, kProcesses, "processes"},
      {kNvlinksUp, kNvlinks, "up"},
      {kNvlinksInactive, kNvlinks, "inactive"},
      {kPcieReplays, kPcieTraffic, "pci"},
      {kPcieReceived, kPcieTraffic, "rxpci"},
      {kPcieSent, kPcieTraffic, "txpci"},
      {kNvlinkReplays, kNvlinkErrors, "Replay Errors"},
      {kNvlinkRecoveries, kNvlinkErrors, "Recovery Errors"},
      {kNvlinkCrcErrors, kNvlinkErrors, "CRC Errors"},
      {.field = kEngineActive, .query = kActivity, .name = "gract", .gpm_metric = 1},
      {.field = kSmOccupancy, .query = kActivity, .name = "smocc", .gpm_metric = 3},
      {.field = kIntegerActive, .query = kActivity, .name = "intutil", .gpm_metric = 4},
      {.field = kTensorActive, .query = kActivity, .name = "mmaact", .gpm_metric = 5},
      {.field = kDramActive, .query = kActivity, .name = "dram", .gpm_metric = 10},
      {.field = kFp64Active, .query = kActivity, .name = "fp64", .gpm_metric = 11},
      {.field = kFp32Active, .query = kActivity, .name = "fp32", .gpm_metric = 12},
      {.field = kFp16Active, .query = kActivity, .name = "fp16", .gpm_metric = 13},
  };
}

std::map<SmiQuery, std::vector<Column>> columns_by_query() {
  std::map<SmiQuery, std::vector<Column>> by_query;
  for (const Column& column : all_columns()) {
    by_query[column.query].push_back(column);
    // An older driver has these under the same names, but only in a call of their own.
    const bool is_row_remap = field_info(column.field).group == FieldInfo::Group::kRowRemap;
    if (is_row_remap) by_query[SmiQuery::kRemappedRows].push_back(column);
  }
  return by_query;
}

constexpr size_t kMaxCellBytes = 100;
constexpr std::string_view kUnsupportedCells[] = {
    "", "N/A", "[N/A]", "[Not Supported]", "[Requested functionality has been deprecated]", "[Function Not Found]",
};

// "77.71" or "77.71 W"
std::optional<double> parse_number_cell(std::string_view cell) {
  const auto number = consume_decimal(cell);
  return cell.empty() || cell[0] == ' ' ? number : std::nullopt;
}

std::optional<bool> parse_flag_cell(std::string_view cell) {
  if (cell == "Yes" || cell == "Enabled" || cell == "1") return true;
  if (cell == "No" || cell == "Disabled" || cell == "0") return false;
  return std::nullopt;
}

// NVIDIA may add more reasons, so an unknown one is named by its mask.
std::string throttle_reason_name(uint64_t mask) {
  const auto reasons = known_throttle_reasons();
  const auto known = std::ranges::find(reasons, mask, &ThrottleReasonInfo::driver_mask);
  return known != reasons.end() ? std::string(known->name) : fmt::format("0x{:x}", mask);
}

std::optional<std::vector<std::string>> parse_throttle_cell(std::string_view cell) {
  if (!consume(cell, "0x")) return std::nullopt;
  const auto active = parse_integer<uint64_t>(cell, 16);
  if (!active) return std::nullopt;
  std::vector<std::string> names;
  for (uint64_t mask = 1; mask != 0; mask <<= 1) {
    if ((*active & mask) != 0) names.push_back(throttle_reason_name(mask));
  }
  return names;
}

std::optional<Reading::Value> parse_cell(std::string_view cell, CellType type) {
  switch (type) {
    case CellType::kNumber:
      return parse_number_cell(cell);
    case CellType::kFlag:
      return parse_flag_cell(cell);
    case CellType::kThrottleMask:
      return parse_throttle_cell(cell);
    case CellType::kText:
    case CellType::kLabelledText:
      break;
  }
  return sanitize(cell, kMaxCellBytes);
}

}  // namespace

std::span<const Column> columns(SmiQuery query) {
  // Never destroyed, as the sampler's thread may still be running when the process exits.
  static const auto& by_query = *new std::map(columns_by_query());
  const auto found = by_query.find(query);
  return found == by_query.end() ? std::span<const Column>() : found->second;
}

const Column* find_column(std::string_view name) {
  for (const Column& column : columns()) {
    if (column.name == name || (column.other_name == name && !name.empty())) return &column;
  }
  return nullptr;
}

Reading read_cell(std::string_view cell, CellType type, Time at) {
  cell = trim(cell);
  const bool has_label = type == CellType::kLabelledText && (cell.starts_with("state ") || cell.starts_with("status "));
  if (has_label) cell = trim(after(cell, " "));
  if (std::ranges::count(kUnsupportedCells, cell) > 0) return {};
  const bool is_error = cell.starts_with('[') && cell.ends_with(']');
  if (is_error) return Reading::unavailable(sanitize(cell.substr(1, cell.size() - 2), kMaxCellBytes));
  auto value = parse_cell(cell, type);
  if (!value) return Reading::unavailable(sanitize(cell, kMaxCellBytes));
  return Reading::observed(std::move(*value), at);
}

std::string plain_cell(std::string_view cell) {
  return read_cell(cell, CellType::kText, {}).get<std::string>().value_or("");
}

}  // namespace gpuwitness::gpu
