// A known GPU is gone from the bus, or nvidia-smi leaves it out while it answers for others.
#include "health/gpu_checks/check.h"

namespace gpuwitness::health {
namespace {

bool is_gone_from_sysfs(const State& state, const Slot& slot) {
  // Addresses can change at a boot. With no fewer GPUs on the bus than before, wait to see where the devices went.
  const bool may_have_moved = !slot.was_seen_this_boot() && state.live.gpus_on_bus >= state.gpus_before_boot;
  return state.live.has_bus && slot.seen_on_bus && !slot.is_on_bus() && !may_have_moved;
}

Verdict missing_because(std::string evidence) {
  return Verdict::fault({.reason = "gpu_missing",
                         .severity = Health::kUnhealthy,
                         .action = Action::kReboot,
                         .evidence = std::move(evidence)});
}

Verdict judge_missing(const GpuView& gpu) {
  const Slot::Live& live = gpu.slot.live;
  if (live.answered_at) return Verdict::clear();
  if (live.bus == BusPresence::kAllOnes) return missing_because("its PCI configuration space reads all ones");
  if (live.exempt) return Verdict::no_evidence();
  if (is_gone_from_sysfs(gpu.state, gpu.slot)) return missing_because("it is gone from sysfs");
  if (live.misses.left_out >= kInARow)
    return missing_because("nvidia-smi answers for other GPUs and leaves this one out");
  return Verdict::no_evidence();
}

// The node has one GPU fewer from now on.
void give_up_gpu(Slot& slot, Moment now) {
  slot.occupancy = Occupancy::kGivenUp;
  slot.retired_at = now.wall;
}

}  // namespace

const GpuCheck kMissingCheck{
    .kind = Kind::kMissing,
    .judges = GpuCheck::Judges::kAllGpus,
    .judge = judge_missing,
    .accept = give_up_gpu,
};

}  // namespace gpuwitness::health
