// A process that sleeps in the driver cannot be killed, and keeps its GPU's memory.
#include "base/text.h"
#include "health/host_checks/host_view.h"

namespace gpuwitness::health {

Rulings judge_stuck_processes(HostView& view) {
  if (!view.host.stuck) return std::nullopt;
  Ruling ruling{{Kind::kLockup, std::nullopt, "driver"}, Verdict::clear()};
  if (const auto& stuck = *view.host.stuck; !stuck.empty()) {
    ruling.verdict = Verdict::fault({
        .reason = "stuck_in_driver",
        .action = Action::kReboot,
        .evidence = fmt::format("{} (pid {}) waits in {}{}", stuck[0].name, stuck[0].pid, stuck[0].where,
                                stuck.size() > 1 ? fmt::format(", and {} more", stuck.size() - 1) : ""),
        .debounce = true,
    });
  }
  return std::vector{ruling};
}

}  // namespace gpuwitness::health
