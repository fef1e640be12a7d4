#include "model/driver_words.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness {
namespace {

constexpr ThrottleReasonInfo kThrottleReasonTable[] = {
    {ThrottleReason::kIdle, 0x1, "gpu_idle", "idle"},
    {ThrottleReason::kApplicationClocks, 0x2, "applications_clocks_setting", "clocks set by an operator"},
    {ThrottleReason::kPowerCap, 0x4, "sw_power_cap", "software power cap"},
    {ThrottleReason::kHardwareSlowdown, 0x8, "hw_slowdown", "hardware slowdown", true},
    {ThrottleReason::kSyncBoost, 0x10, "sync_boost", "held to the clock of its group"},
    {ThrottleReason::kSoftwareThermal, 0x20, "sw_thermal_slowdown", "software thermal slowdown", true},
    {ThrottleReason::kHardwareThermal, 0x40, "hw_thermal_slowdown", "hardware thermal slowdown", true},
    {ThrottleReason::kPowerBrake, 0x80, "hw_power_brake_slowdown", "power brake", true},
    {ThrottleReason::kDisplayClock, 0x100, "display_clock_setting", "display clock setting"},
};

const ThrottleReasonInfo* find_throttle_reason(std::string_view name) {
  const auto* found = std::ranges::find(kThrottleReasonTable, name, &ThrottleReasonInfo::name);
  return found == std::end(kThrottleReasonTable) ? nullptr : found;
}

// The four readings about the fabric's health differ only in their words for good and for bad news.
struct FabricWords {
  std::vector<std::string_view> healthy;
  std::vector<std::string_view> limited;
  std::vector<std::string_view> unhealthy;
};

FabricHealth parse_fabric_health(std::string_view text, const FabricWords& words) {
  const std::string word = lower(text);
  const auto is_among = [&](const auto& list) { return std::ranges::count(list, word) > 0; };
  if (word.empty() || word == "not supported") return FabricHealth::kNotSupported;
  if (is_among(words.healthy)) return FabricHealth::kHealthy;
  if (is_among(words.limited) || word.starts_with("limited")) return FabricHealth::kLimited;
  if (is_among(words.unhealthy)) return FabricHealth::kUnhealthy;
  return FabricHealth::kUnrecognized;
}

}  // namespace

std::span<const ThrottleReasonInfo> known_throttle_reasons() { return kThrottleReasonTable; }

Throttling Throttling::slowdowns() const {
  Throttling slowdowns;
  for (const ThrottleReasonInfo& known : kThrottleReasonTable) {
    if (known.is_slowdown && has(known.reason)) slowdowns.add(known.reason);
  }
  return slowdowns;
}

std::string Throttling::describe() const {
  std::vector<std::string> descriptions;
  for (const ThrottleReasonInfo& known : kThrottleReasonTable) {
    if (has(known.reason)) descriptions.emplace_back(known.description);
  }
  return join(descriptions, ", ");
}

std::string describe_throttle_reasons(const std::vector<std::string>& names) {
  std::vector<std::string> descriptions;
  for (const std::string& name : names) {
    const ThrottleReasonInfo* known = find_throttle_reason(name);
    descriptions.emplace_back(known == nullptr ? name : known->description);
  }
  return join(descriptions, ", ");
}

RecoveryAction parse_recovery_action(std::string_view text) {
  const std::string word = lower(text);
  if (word == "none") return RecoveryAction::kNone;
  if (word == "reset") return RecoveryAction::kReset;
  if (word == "drain and reset") return RecoveryAction::kDrainAndReset;
  if (word == "drain p2p") return RecoveryAction::kDrainP2p;
  if (contains(word, "reboot")) return RecoveryAction::kReboot;
  if (contains(word, "imex")) return RecoveryAction::kRecoverImexDomain;
  return RecoveryAction::kUnrecognized;
}

FabricState parse_fabric_state(std::string_view text) {
  if (text == "Not Supported") return FabricState::kNotSupported;
  if (text == "Not Started") return FabricState::kNotStarted;
  if (text == "In Progress") return FabricState::kInProgress;
  if (text == "Completed") return FabricState::kCompleted;
  return FabricState::kUnrecognized;
}

FabricStatus parse_fabric_status(std::string_view text) {
  if (text == "Not Supported") return FabricStatus::kNotSupported;
  if (text == "Success") return FabricStatus::kSuccess;
  return FabricStatus::kUnrecognized;
}

FabricHealth parse_fabric_summary(std::string_view text) {
  return parse_fabric_health(text, {.healthy = {"healthy"}, .unhealthy = {"unhealthy"}});
}

FabricHealth parse_fabric_bandwidth(std::string_view text) {
  return parse_fabric_health(text, {.healthy = {"full", "false", "no"}, .limited = {"degraded", "true", "yes"}});
}

FabricHealth parse_fabric_route_unhealthy(std::string_view text) {
  return parse_fabric_health(text, {.healthy = {"false", "no"}, .unhealthy = {"true", "yes"}});
}

FabricHealth parse_fabric_misconfiguration(std::string_view text) {
  return parse_fabric_health(text, {.healthy = {"none", "false", "no"}, .unhealthy = {"true", "yes"}});
}

ThrottleReason parse_throttle_reason(std::string_view name) {
  const ThrottleReasonInfo* known = find_throttle_reason(name);
  return known == nullptr ? ThrottleReason::kUnrecognized : known->reason;
}

}  // namespace gpuwitness
