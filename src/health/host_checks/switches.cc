// An NVSwitch that has been on the bus is gone, or reads all ones.
#include <algorithm>

#include "health/host_checks/host_rules.h"

namespace gpuwitness::health {

Rulings judge_switches(HostView& view) {
  const State::Live& live = view.state.live;
  // A bus without any GPU is more likely a wrong mount than a dead board.
  if (!live.has_bus || live.gpus_on_bus == 0) return std::nullopt;
  const std::vector<Expected> known = view.expected();
  for (const Pci& pci : live.switches) view.expect(pci, "");
  // Any more than these have only moved to a new address.
  auto missing = std::ssize(known) - std::ssize(live.switches);
  std::vector<Ruling> rulings;
  for (const Expected& one : view.expected()) {
    Ruling& ruling = rulings.emplace_back(Ruling{Kind::kNvswitch, one.pci, "", Verdict::clear()});
    if (std::ranges::count(live.switches, one.pci) > 0) continue;
    if (missing-- <= 0) {
      view.state.host.expected.erase(memory_key(view.check, one.pci, ""));
      ruling.verdict = Verdict::clear(ClosedBy::kReplaced);
      continue;
    }
    ruling.verdict = Verdict::fault({
        .severity = Health::kUnhealthy,
        .action = Action::kReboot,
        .summary = "An NVSwitch is gone from the bus",
        .evidence = fmt::format("{} of {} switches are present", live.switches.size(), known.size()),
        .remedy =
            fmt::format("Drain the node and power-cycle it; if it stays, have the board inspected. {}", kIfIntended),
        .closes_when = "the switch is back on the bus",
        .debounce = true,
    });
  }
  return rulings;
}

}  // namespace gpuwitness::health
