// An NVSwitch that has been on the bus is gone, or reads all ones.
#include <algorithm>

#include "base/text.h"
#include "health/host_checks/host_view.h"

namespace gpuwitness::health {

Rulings judge_switches(HostView& view) {
  const State::Live& live = view.state.live;
  // A bus without any GPU is more likely a wrong mount than a dead board.
  if (!live.has_bus || live.gpus_on_bus == 0) return std::nullopt;
  const auto count_before = std::ssize(view.all_expected());
  for (const Pci& pci : live.switches) view.expect(pci, "");

  // Addresses can change at a boot. Only as many empty ones are faults as there are fewer switches than before.
  auto losses_left = count_before - std::ssize(live.switches);
  std::vector<Ruling> rulings;
  for (const Expected& known : view.all_expected()) {
    const ConditionKey condition{Kind::kNvswitch, known.pci};
    if (std::ranges::count(live.switches, known.pci) > 0) {
      rulings.push_back({condition, Verdict::clear()});
    } else if (losses_left > 0) {
      --losses_left;
      rulings.push_back(
          {condition, Verdict::fault({
                          .reason = "nvswitch",
                          .severity = Health::kUnhealthy,
                          .action = Action::kReboot,
                          .evidence = fmt::format("{} of {} switches are present", live.switches.size(), count_before),
                          .debounce = true,
                      })});
    } else {
      view.forget(known);
      rulings.push_back({condition, Verdict::clear(ClosedBy::kReplaced)});
    }
  }
  return rulings;
}

}  // namespace gpuwitness::health
