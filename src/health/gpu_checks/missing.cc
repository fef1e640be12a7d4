#include "health/gpu_checks/rules.h"

namespace gpuwitness::health {

Verdict judge_missing(const GpuView& gpu) {
  const State& state = gpu.state;
  const Slot& slot = gpu.slot;
  if (slot.live.answered_at) return Verdict::clear();
  // Addresses can change at a boot. With no fewer GPUs on the bus, wait to see where the cards went.
  const bool may_have_moved = !slot.this_boot.seen && state.live.gpus_on_bus >= state.gpus_before_boot;
  std::string evidence;
  if (slot.live.exempt && !slot.live.all_ones) return Verdict::no_evidence();
  if (slot.live.all_ones) {
    evidence = "its PCI configuration space reads all ones";
  } else if (state.live.has_bus && slot.seen_on_bus && !slot.live.on_bus && !may_have_moved) {
    evidence = "it is gone from sysfs";
  } else if (slot.live.left_out >= kInARow) {
    evidence = "nvidia-smi answers for other GPUs and leaves this one out";
  } else {
    return Verdict::no_evidence();
  }
  return Verdict::fault({
      .severity = Health::kUnhealthy,
      .action = Action::kReboot,
      .summary = "GPU is missing",
      .evidence = evidence,
      .remedy = fmt::format("Drain the node and power-cycle it. If the GPU stays away, have the card inspected. If it "
                            "was taken out on purpose: gpuwitness set-healthy --gpu {}",
                            slot.pci.text()),
      .closes_when = "this GPU answers again",
  });
}

}  // namespace gpuwitness::health
