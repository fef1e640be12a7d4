// The power cap and an operator's clock setting are normal. These reasons are not, once they last.
#include <algorithm>

#include "health/gpu_checks/rules.h"

namespace gpuwitness::health {

Verdict judge_slowdown(const GpuView& gpu) {
  if (!gpu.readings[Field::kThrottleReasons].is_observed()) return Verdict::no_evidence();
  std::vector<std::string> reasons = gpu.readings.throttle_reasons();
  std::erase_if(reasons, [](const std::string& reason) { return !reason.ends_with("_slowdown"); });
  if (reasons.empty()) return Verdict::clear();
  const bool brake = std::ranges::count(reasons, "hw_power_brake_slowdown") > 0;
  const bool heat =
      std::ranges::any_of(reasons, [](const std::string& reason) { return reason.ends_with("thermal_slowdown"); });
  return Verdict::fault({
      .severity = Health::kDegraded,
      .action = Action::kInspectHardware,
      .summary = brake  ? "The power supply makes the GPU run slowly"
                 : heat ? "The GPU runs slowly because it is too hot"
                        : "The hardware makes the GPU run slowly",
      .evidence = fmt::format("{}; SM clock {} of {} MHz", describe_throttle_reasons(reasons),
                              to_string(gpu.readings[Field::kSmClock]), to_string(gpu.readings[Field::kMaxSmClock])),
      .remedy = brake  ? "Check the power supplies, their feeds and the BMC's log."
                : heat ? "Check the fans, the airflow and the inlet temperature."
                       : "Check the node's cooling and power supplies.",
      .closes_when = "the GPU reports no slowdown",
      .evidence_fields = {Field::kThrottleReasons},
      .debounce = true,
  });
}

}  // namespace gpuwitness::health
