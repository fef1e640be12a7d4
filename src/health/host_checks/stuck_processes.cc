// A process that sleeps in the driver cannot be killed, and keeps its GPU's memory.
#include "health/host_checks/host_rules.h"

namespace gpuwitness::health {

Rulings judge_stuck_processes(HostView& view) {
  if (!view.host.stuck) return std::nullopt;
  Ruling ruling{Kind::kLockup, std::nullopt, "driver", Verdict::clear()};
  if (const auto& stuck = *view.host.stuck; !stuck.empty()) {
    ruling.verdict = Verdict::fault({
        .action = Action::kReboot,
        .summary = "A process is stuck in the NVIDIA driver, and cannot be killed",
        .evidence = fmt::format("{} (pid {}) waits in {}{}", stuck[0].name, stuck[0].pid, stuck[0].where,
                                stuck.size() > 1 ? fmt::format(", and {} more", stuck.size() - 1) : ""),
        .remedy = "Look for a failed GPU first. If the process stays, drain the node and reboot it.",
        .closes_when = "no process stands still in the driver",
        .debounce = true,
    });
  }
  return {{ruling}};
}

}  // namespace gpuwitness::health
