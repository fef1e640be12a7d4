// The readings that the driver gives as words, as enums.
//
// A Reading keeps the driver's own spelling, for JSON and for people. Readings::set() adds its meaning where it enters
// the program, from a probe or from a recording, so that no check compares text. A word that a later driver adds is
// kUnrecognized, and each check decides what to make of that.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwitness {

// What the driver asks for, so that a GPU works again.
enum class RecoveryAction : uint8_t {
  kNone,
  kReset,
  kDrainAndReset,
  kReboot,
  kDrainP2p,           // it waits for the traffic between GPUs to end, and takes this back by itself
  kRecoverImexDomain,  // concerns other nodes, and not this GPU
  kUnrecognized,
};

// How far a GPU has got in registering with the NVLink fabric.
enum class FabricState : uint8_t { kNotSupported, kNotStarted, kInProgress, kCompleted, kUnrecognized };

// How that registration ended. A failure is named by any of the driver's error texts, so it is kUnrecognized.
enum class FabricStatus : uint8_t { kNotSupported, kSuccess, kUnrecognized };

// One of the four readings about the health of the fabric: its summary, bandwidth, routes and configuration.
enum class FabricHealth : uint8_t {
  kNotSupported,
  kHealthy,
  kLimited,  // it works, with less than its full bandwidth
  kUnhealthy,
  kUnrecognized,
};

// Why a GPU's clock is below its highest.
enum class ThrottleReason : uint8_t {
  kIdle,
  kApplicationClocks,
  kPowerCap,
  kHardwareSlowdown,
  kSyncBoost,
  kSoftwareThermal,
  kHardwareThermal,
  kPowerBrake,
  kDisplayClock,
  kUnrecognized,
};

struct ThrottleReasonInfo {
  ThrottleReason reason;
  uint64_t driver_mask;
  std::string_view name;         // in JSON and metrics
  std::string_view description;  // for people
  bool is_slowdown = false;      // caused by heat or the power supply, and not by a setting or by idleness
};

// Every reason but kUnrecognized.
std::span<const ThrottleReasonInfo> known_throttle_reasons();

// The reasons that apply to a GPU at one time.
class Throttling {
 public:
  void add(ThrottleReason reason) { bits_ |= bit(reason); }
  bool has(ThrottleReason reason) const { return (bits_ & bit(reason)) != 0; }
  bool empty() const { return bits_ == 0; }
  // Whether the clock is held down by anything but idleness.
  bool is_throttled() const { return (bits_ & ~bit(ThrottleReason::kIdle)) != 0; }
  // Only the reasons that are slowdowns.
  Throttling slowdowns() const;
  // For people: "hardware slowdown, power brake". It leaves out kUnrecognized.
  std::string describe() const;

 private:
  static uint16_t bit(ThrottleReason reason) { return static_cast<uint16_t>(1U << static_cast<unsigned>(reason)); }

  uint16_t bits_ = 0;
};

// "software power cap" for "sw_power_cap". An unknown name stays as it is.
std::string describe_throttle_reasons(const std::vector<std::string>& names);

// For Readings::set().
RecoveryAction parse_recovery_action(std::string_view text);
FabricState parse_fabric_state(std::string_view text);
FabricStatus parse_fabric_status(std::string_view text);
FabricHealth parse_fabric_summary(std::string_view text);
FabricHealth parse_fabric_bandwidth(std::string_view text);
FabricHealth parse_fabric_route_unhealthy(std::string_view text);
FabricHealth parse_fabric_misconfiguration(std::string_view text);
ThrottleReason parse_throttle_reason(std::string_view name);

}  // namespace gpuwitness
