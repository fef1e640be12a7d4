// Links are judged against what the card has shown in this slot, since slots are wired narrow and NVLinks left
// uncabled on purpose. Only on a switched board is every link known to be wired.
#include <algorithm>

#include "base/text.h"
#include "health/gpu_checks/rules.h"

namespace gpuwitness::health {
namespace {

// The A800 and the H800 are sold with only this many links in use.
constexpr double kLinksOfExportModels = 8;

bool is_idle(const Readings& readings) {
  if (const auto utilization = readings.number(Field::kUtilization)) return *utilization == 0;
  return std::ranges::count(readings.throttle_reasons(), "gpu_idle") > 0;  // MIG has no utilization
}

bool has_mig(const Slot& slot) {
  return slot.layout.mig_on.value_or(false) || slot.live.readings.flag(Field::kMigMode).value_or(false);
}

bool is_twin(const Slot& slot, const Slot& other) { return !other.retired && other.model == slot.model; }

// The links that a switched board has for this GPU, if it has more than one GPU to connect. A virtual machine that is
// given a single GPU gets none of them.
double wired_links(const GpuView& gpu, double up) {
  const auto twins =
      std::ranges::count_if(gpu.state.slots, [&](const Slot& other) { return is_twin(gpu.slot, other); });
  if (twins < 2) return 0;
  // When all are down, nvidia-smi does not say how many they are.
  const double listed = std::max(up + gpu.readings.number(Field::kNvlinksInactive).value_or(0), 1.0);
  const bool is_export_model = contains(gpu.slot.model, "A800") || contains(gpu.slot.model, "H800");
  return is_export_model ? std::min(listed, kLinksOfExportModels) : listed;
}

}  // namespace

// An idle GPU lowers its link's speed, and may narrow it too.
Verdict judge_pcie_link(const GpuView& gpu) {
  const auto width = gpu.readings.number(Field::kPcieWidth);
  if (!width) return Verdict::no_evidence();
  if (*width >= gpu.slot.best_pcie_width) return Verdict::clear();
  if (is_idle(gpu.readings)) return Verdict::no_evidence();
  return Verdict::fault({
      .severity = Health::kDegraded,
      .action = Action::kInspectHardware,
      .summary = "The GPU's PCIe link has lost lanes",
      .evidence = fmt::format("the link is x{}, and was x{}", *width, gpu.slot.best_pcie_width),
      .remedy = fmt::format("Power-cycle the node; if it stays, reseat the card and its riser. {}", kIfIntended),
      .closes_when = "the link has its former width",
      .evidence_fields = {Field::kPcieWidth},
      .debounce = true,
  });
}

Verdict judge_nvlink(const GpuView& gpu) {
  const auto up = gpu.readings.number(Field::kNvlinksUp);
  const auto fabric = gpu.readings.text(Field::kFabricState);
  // The links come up with the fabric, some time after the driver.
  if (!up || fabric.value_or("Completed") != "Completed") return Verdict::unsettled();
  const bool switched = fabric || !gpu.state.live.switches.empty();
  // MIG shuts a GPU's links down. Without a switch, their other ends are its twins'.
  const bool twin_has_mig = std::ranges::any_of(
      gpu.state.slots, [&](const Slot& other) { return is_twin(gpu.slot, other) && has_mig(other); });
  if (has_mig(gpu.slot) || (!switched && twin_has_mig)) return Verdict::unsettled();

  double seen_up = gpu.slot.best_nvlinks;
  double wired = 0;
  if (switched && gpu.slot.accepted_nvlinks != up) {
    wired = wired_links(gpu, *up);
    for (const Slot& other : gpu.state.slots) {
      if (fabric && is_twin(gpu.slot, other)) seen_up = std::max(seen_up, other.best_nvlinks);
    }
  }
  const double expected = std::max(seen_up, wired);
  if (*up >= expected) return Verdict::clear();
  // A GPU from before Hopper does not say when the fabric manager is done.
  const bool may_be_starting = !fabric && *up >= seen_up;
  return Verdict::fault({
      .severity = Health::kDegraded,
      .action = Action::kResetGpu,
      .summary = "An NVLink of this GPU is down",
      .evidence = expected > 1 ? fmt::format("{} of {} links are up", *up, expected) : "no link is up",
      .remedy = fmt::format("Drain the node and reset its GPUs, or reboot. If it stays, have the board inspected. {}",
                            kIfIntended),
      .closes_when = "the links are up again",
      .evidence_fields = {Field::kNvlinksUp},
      .pending_for = may_be_starting ? gpu.settings.grace_period : 0ms,
  });
}

}  // namespace gpuwitness::health
