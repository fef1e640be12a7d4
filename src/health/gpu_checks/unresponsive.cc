#include <algorithm>

#include "health/gpu_checks/rules.h"

namespace gpuwitness::health {
namespace {

Verdict hang(std::string evidence, bool only_alerts) {
  return Verdict::fault({
      .severity = Health::kUnhealthy,
      .action = Action::kReboot,
      .summary = "GPU does not answer",
      .evidence = std::move(evidence),
      .closes_when = "this GPU answers again",
      .only_alerts = only_alerts,
  });
}

}  // namespace

Verdict judge_unresponsive(const GpuView& gpu) {
  const Slot::Live& live = gpu.slot.live;
  if (live.answered_at) return Verdict::clear(gpu.settings.probes_hardware ? ClosedBy::kObserved : ClosedBy::kOperator);
  if (live.hangs < kInARow) return Verdict::no_evidence();
  // While no other GPU answers either, the trouble may be the agent's own.
  const bool alone = live.hangs_alone >= kInARow;
  return hang(fmt::format("nvidia-smi {} {} times in a row, {}",
                          gpu.probe_status == ProbeStatus::kLost ? "could not reach it" : "hung on it", live.hangs,
                          alone ? "while other GPUs answered" : "and no other GPU answers either"),
              !alone);
}

// Without sysfs, a GPU that hangs from the agent's first start on has an index and no address.
Verdict judge_unnamed_hang(const State& state, const Snapshot& snapshot) {
  for (const int index : snapshot.hung_indexes) {
    const auto has_it = [&](const Slot& slot) {
      return slot.this_boot.nvidia_smi_index.value_or(slot.index.value_or(-1)) == index && !slot.live.answered_at;
    };
    if (std::ranges::any_of(state.slots, has_it)) continue;
    Verdict verdict = hang(fmt::format("nvidia-smi hangs on GPU {}, whose address is not known", index), true);
    verdict.found.debounce = true;
    return verdict;
  }
  return state.live.driver_answers && snapshot.resting_indexes.empty() ? Verdict::clear() : Verdict::no_evidence();
}

}  // namespace gpuwitness::health
