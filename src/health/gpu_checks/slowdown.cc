// Heat or the power supply holds the clock down. The power cap and an operator's clock setting are normal.
#include "base/text.h"
#include "health/gpu_checks/check.h"
#include "health/host_checks/bmc.h"

namespace gpuwitness::health {
namespace {

catalog::Reason cause_of(Throttling slowdowns) {
  if (slowdowns.has(ThrottleReason::kPowerBrake)) return "power_brake";
  if (slowdowns.has(ThrottleReason::kSoftwareThermal) || slowdowns.has(ThrottleReason::kHardwareThermal))
    return "thermal_slowdown";
  return "hardware_slowdown";
}

Verdict judge_slowdown(const GpuView& gpu) {
  const std::optional<Throttling> throttling = gpu.readings.throttling();
  if (!throttling) return Verdict::no_evidence();
  const Throttling slowdowns = throttling->slowdowns();
  if (slowdowns.empty()) return Verdict::clear();
  Fault fault{
      .reason = cause_of(slowdowns),
      .action = Action::kInspectHardware,
      .evidence = fmt::format("{}; SM clock {} of {} MHz", slowdowns.describe(),
                              to_string(gpu.readings[Field::kSmClock]), to_string(gpu.readings[Field::kMaxSmClock])),
      .evidence_fields = {Field::kThrottleReasons},
      .debounce = true,
  };
  add_bmc_suspects(gpu.state, fault);
  return Verdict::fault(std::move(fault));
}

}  // namespace

const GpuCheck kSlowdownCheck{.kind = Kind::kSlowdown, .judge = judge_slowdown};

}  // namespace gpuwitness::health
