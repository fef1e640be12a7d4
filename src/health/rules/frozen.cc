// A GPU whose firmware hangs goes on giving its last values. A working one cannot hold its power to the
// hundredth of a watt, even when idle.
#include "health/rules/rules.h"

namespace gpuwitness::health {

Verdict judge_frozen(const GpuView& gpu) {
  const Slot::Live& live = gpu.slot.live;
  if (live.vitals_moved) return Verdict::clear();
  if (!live.vitals_since || live.vitals_repeats < kInARow) return Verdict::no_evidence();
  if (gpu.now.uptime - *live.vitals_since < gpu.settings.frozen_after) return Verdict::no_evidence();
  const bool utilized = gpu.readings.number(Field::kUtilization) > 0;
  const bool has_work = utilized || !live.processes.empty() || !gpu.slot.this_boot.workloads.empty();
  return Verdict::fault({
      .severity = has_work ? Health::kUnhealthy : Health::kDegraded,
      .action = Action::kReboot,
      .summary = "The GPU's readings have stopped moving, as they do when its firmware hangs",
      .evidence = fmt::format("{} W, {} C and {} MHz, unchanged for at least {}", live.vitals[0], live.vitals[1],
                              live.vitals[2], format_duration(gpu.settings.frozen_after)),
      .remedy = "Check whether work on this GPU makes progress. If not, drain the node and reboot it.",
      .closes_when = "power, temperature or clock moves again",
      .rests_on = utilized ? std::vector{Field::kUtilization} : std::vector<Field>(),
      .only_alerts = true,
  });
}

}  // namespace gpuwitness::health
