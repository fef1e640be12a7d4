// Links are judged against what the card has shown in this slot, since slots are wired narrow and NVLinks left
// uncabled on purpose. PCIe speed is not judged: an idle GPU lowers it.
#include <algorithm>

#include "health/rules/rules.h"

namespace gpuwitness::health {

Verdict judge_pcie_link(const GpuView& gpu) {
  const auto width = gpu.readings.number(Field::kPcieWidth);
  if (!width) return Verdict::no_evidence();
  if (*width >= gpu.slot.best_pcie_width) return Verdict::clear();
  return Verdict::fault({
      .severity = Health::kDegraded,
      .action = Action::kInspectHardware,
      .summary = "The GPU's PCIe link has lost lanes",
      .evidence = fmt::format("the link is x{}, and was x{}", *width, gpu.slot.best_pcie_width),
      .remedy = fmt::format("Power-cycle the node; if it stays, reseat the card and its riser. {}", kIfIntended),
      .closes_when = "the link has its former width",
      .rests_on = {Field::kPcieWidth},
      .must_last = true,
  });
}

Verdict judge_nvlink(const GpuView& gpu) {
  const auto up = gpu.readings.number(Field::kNvlinksUp);
  // The links come up with the fabric, some time after the driver.
  if (!up || gpu.readings.text(Field::kFabricState).value_or("Completed") != "Completed") return Verdict::no_evidence();
  double expected = gpu.slot.best_nvlinks;
  // On a switched board, all GPUs of a model are wired alike.
  if (gpu.readings.text(Field::kFabricState) && gpu.slot.accepted_nvlinks != up) {
    for (const Slot& peer : gpu.state.slots) {
      if (peer.model == gpu.slot.model && !peer.retired) expected = std::max(expected, peer.best_nvlinks);
    }
  }
  if (*up >= expected) return Verdict::clear();
  return Verdict::fault({
      .severity = Health::kDegraded,
      .action = Action::kResetGpu,
      .summary = "An NVLink of this GPU is down",
      .evidence = fmt::format("{} of {} links are up", *up, expected),
      .remedy = fmt::format("Drain the node and reset its GPUs, or reboot. If it stays, have the board inspected. {}",
                            kIfIntended),
      .closes_when = "the links are up again",
      .rests_on = {Field::kNvlinksUp},
  });
}

}  // namespace gpuwitness::health
