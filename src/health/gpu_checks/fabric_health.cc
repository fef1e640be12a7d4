// From Blackwell on, a GPU says how healthy its NVLink fabric is, apart from whether it has joined the fabric.
#include "base/text.h"
#include "health/gpu_checks/check.h"

namespace gpuwitness::health {
namespace {

constexpr Field kFabricHealthFields[] = {Field::kFabricHealth, Field::kFabricBandwidth, Field::kFabricRouteUnhealthy,
                                         Field::kFabricMisconfiguration};

Verdict judge_fabric_health(const GpuView& gpu) {
  // Until the GPU has joined, the check of the fabric manager is in charge.
  if (gpu.readings.fabric_state() != FabricState::kCompleted) return Verdict::unsettled();
  Fault fault{.reason = "fabric_bandwidth_low", .debounce = true};
  std::vector<std::string> evidence;
  for (const Field field : kFabricHealthFields) {
    // A word that only a later driver knows counts as a fault.
    const FabricHealth health = gpu.readings.fabric_health(field).value_or(FabricHealth::kNotSupported);
    if (health == FabricHealth::kHealthy || health == FabricHealth::kNotSupported) continue;
    const bool is_only_slow = health == FabricHealth::kLimited || field == Field::kFabricBandwidth;
    if (!is_only_slow) {
      fault.reason = "fabric_unhealthy";
      fault.severity = Health::kUnhealthy;
    }
    fault.evidence_fields.push_back(field);
    evidence.push_back(fmt::format("{}: {}", name(field), to_string(gpu.readings[field])));
  }
  if (evidence.empty()) return Verdict::clear();
  fault.evidence = join(evidence, "; ");
  return Verdict::fault(std::move(fault));
}

}  // namespace

const GpuCheck kFabricHealthCheck{.kind = Kind::kLink, .subject = "fabric", .judge = judge_fabric_health};

}  // namespace gpuwitness::health
