// nvidia-smi hangs when it is asked about a GPU.
#include <algorithm>

#include "base/text.h"
#include "health/gpu_checks/check.h"

namespace gpuwitness::health {
namespace {

Fault hang(std::string evidence, Grounds grounds) {
  return {.reason = "gpu_hangs",
          .severity = Health::kUnhealthy,
          .action = Action::kReboot,
          .evidence = std::move(evidence),
          .grounds = grounds};
}

Verdict judge_unresponsive(const GpuView& gpu) {
  const Misses& misses = gpu.slot.live.misses;
  if (gpu.slot.live.answered_at)
    return Verdict::clear(gpu.settings.probes_hardware ? ClosedBy::kObserved : ClosedBy::kOperator);
  if (misses.hung < kInARow) return Verdict::no_evidence();
  // While no other GPU answers either, the trouble may be the agent's own.
  const bool hangs_alone = misses.hung_alone >= kInARow;
  const std::string evidence =
      fmt::format("nvidia-smi {} {} times in a row, {}",
                  gpu.probe_status == ProbeStatus::kLost ? "could not reach it" : "hung on it", misses.hung,
                  hangs_alone ? "while other GPUs answered" : "and no other GPU answers either");
  return Verdict::fault(hang(evidence, hangs_alone ? Grounds::kSufficient : Grounds::kAlertOnly));
}

// Without sysfs, a GPU that hangs from the agent's first start on has a number and no address, and so no slot.
Verdict judge_unnamed_hang(const NodeView& node) {
  for (const int index : node.snapshot.hung_indexes) {
    const auto is_that_gpu = [&](const Slot& slot) {
      return slot.this_boot.nvidia_smi_index.value_or(slot.index.value_or(-1)) == index && !slot.live.answered_at;
    };
    if (std::ranges::any_of(node.state.slots, is_that_gpu)) continue;
    Fault fault =
        hang(fmt::format("nvidia-smi hangs on GPU {}, whose address is not known", index), Grounds::kAlertOnly);
    fault.debounce = true;
    return Verdict::fault(std::move(fault));
  }
  const bool all_were_asked = node.state.live.driver_answers && node.snapshot.resting_indexes.empty();
  return all_were_asked ? Verdict::clear() : Verdict::no_evidence();
}

void forget_hangs(Slot& slot, Moment /*now*/) { slot.live.misses.hung = slot.live.misses.hung_alone = 0; }

}  // namespace

const GpuCheck kUnresponsiveCheck{
    .kind = Kind::kUnresponsive,
    .judges = GpuCheck::Judges::kAllGpus,
    .judge = judge_unresponsive,
    .judge_node = judge_unnamed_hang,
    .accept = forget_hangs,
};

}  // namespace gpuwitness::health
