// A GPU whose firmware hangs goes on giving its last values. So can a healthy one while it is idle, for 24 minutes
// and to the hundredth of a watt. Still readings are a sign only where the GPU should be working.
#include "health/gpu_checks/rules.h"

namespace gpuwitness::health {

bool stands_still(const Slot& slot, const Settings& settings, Moment now) {
  const Stillness& still = slot.live.stillness;
  return slot.live.answered_at && still.since && still.observations >= kInARow &&
         now.uptime - *still.since >= settings.frozen_after;
}

Verdict judge_frozen(const GpuView& gpu) {
  const Stillness& still = gpu.slot.live.stillness;
  if (still.moved) return Verdict::clear();
  if (!stands_still(gpu.slot, gpu.settings, gpu.now)) return Verdict::no_evidence();
  const bool utilized = still.vitals.utilization.value_or(0) > 0;
  const bool held = still.work_since && gpu.now.uptime - *still.work_since >= gpu.settings.frozen_after;
  if (!utilized && !held) return Verdict::no_evidence();
  // A workload can hold a GPU and leave it idle. The kernel log would tell that from a hang, if it is read.
  const bool log_is_read = gpu.settings.reads_log && gpu.state.live.log_problem.empty();
  return Verdict::fault({
      .severity = utilized || !log_is_read ? Health::kUnhealthy : Health::kDegraded,
      .action = Action::kReboot,
      .summary = "The GPU's readings have stopped moving, as they do when its firmware hangs",
      .evidence = fmt::format("{} W, {} C and {} MHz, unchanged for at least {}", still.vitals.power,
                              still.vitals.temperature, still.vitals.clock, format_duration(gpu.settings.frozen_after)),
      .remedy = fmt::format("Check whether work on this GPU makes progress. If not, drain the node and reboot it.{}",
                            utilized ? "" : " If it is only idle, run gpuwitness set-healthy."),
      .closes_when = "power, temperature, clock or utilization moves again",
      .evidence_fields = utilized ? std::vector{Field::kUtilization} : std::vector<Field>(),
      .only_alerts = true,
  });
}

}  // namespace gpuwitness::health
