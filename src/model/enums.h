// The fixed vocabulary. Users' scripts and stored data depend on these names; never on the numbers.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/enum_names.h"

namespace gpuwitness {

// In rising order, so that the health of a whole is the maximum of its parts.
enum class Health : uint8_t { kHealthy, kUnknown, kDegraded, kUnhealthy };
constexpr auto names_of(Health) { return name_list("healthy", "unknown", "degraded", "unhealthy"); }

// In rising order of effort.
enum class Action : uint8_t { kNone, kCheckApplication, kResetGpu, kReboot, kInspectHardware };
constexpr auto names_of(Action) {
  return name_list("none", "check_application", "reset_gpu", "reboot", "inspect_hardware");
}

// How much a kernel event matters, in rising order. A warning degrades; a fatal event is unhealthy.
enum class EventClass : uint8_t { kInfo, kApplication, kWarning, kFatal };
constexpr auto names_of(EventClass) { return name_list("info", "application", "warning", "fatal"); }

constexpr Health health_of(EventClass event_class) {
  if (event_class == EventClass::kFatal) return Health::kUnhealthy;
  return event_class == EventClass::kWarning ? Health::kDegraded : Health::kHealthy;
}

// The checks of the fabric and the host. Each can be turned off.
enum class Check : uint8_t {
#define HOST_CHECK(enumerator, ...) enumerator,
#include "model/checks.inc"
#undef HOST_CHECK
};
constexpr auto names_of(Check) {
  return std::array{
#define HOST_CHECK(enumerator, name, ...) std::string_view(name),
#include "model/checks.inc"
#undef HOST_CHECK
  };
}

enum class ClosedBy : uint8_t {
  kReset,
  kReboot,
  kReplaced,
  kOperator,
  kQuiet,
  kAllClear,
  kObserved,
  kDrillEnded,
  kExpired,
  kCancelled,
  kVerified,
};
constexpr auto names_of(ClosedBy) {
  return name_list("reset", "reboot", "replaced", "operator", "quiet", "all_clear", "observed", "drill_ended",
                   "expired", "withdrawn", "verified");
}
// Closed by a person or by time, without evidence. That is never called a repair.
constexpr bool is_on_trust(std::optional<ClosedBy> by) {
  return by == ClosedBy::kOperator || by == ClosedBy::kExpired || by == ClosedBy::kCancelled;
}

enum class Wear : uint8_t { kRemappedRows, kCorrectedEcc, kPcieReplays, kFailures, kApplicationJobs };
constexpr auto names_of(Wear) {
  return name_list("remapped_rows", "corrected_ecc", "pcie_replays", "failures", "application_jobs");
}

enum class Admission : uint8_t { kObserved, kQualifiedProfileOnly };
constexpr auto names_of(Admission) { return name_list("observed", "qualified_profile_only"); }

}  // namespace gpuwitness
