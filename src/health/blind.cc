#include <algorithm>

#include "health/gpu_checks/rules.h"

namespace gpuwitness::health {
namespace {

// Long enough for a boot or a driver upgrade to pass quietly.
constexpr Duration kDriverPatience = 15min;

}  // namespace

Verdict judge_log_blindness(const LogUnreadable& fact) {
  return Verdict::fault({
      .severity = Health::kUnhealthy,
      .summary = "The kernel log cannot be read, so GPU faults would go unseen",
      .evidence = fact.problem,
      .remedy = fact.remedy,
      .closes_when = "the kernel log has been read to its end",
  });
}

Verdict judge_driver_blindness(State& state, const Settings& settings, Moment now) {
  const bool driver_expected = std::ranges::any_of(state.slots, [](const Slot& slot) {
    return !slot.retired && !slot.passed_through && !slot.log_only && !slot.live.exempt;
  });
  if (state.live.driver_answers || !driver_expected || !settings.probes_hardware) {
    state.driver_silent_since.reset();
    return Verdict::clear(settings.probes_hardware ? ClosedBy::kObserved : ClosedBy::kOperator);
  }
  if (!state.driver_silent_since) state.driver_silent_since = now.uptime;
  if (now.uptime - *state.driver_silent_since < kDriverPatience) return Verdict::no_evidence();
  return Verdict::fault({
      .severity = Health::kUnhealthy,
      .summary = "The node has GPUs, and no driver answers for them",
      .evidence = state.live.driver_problem,
      .remedy = "Run nvidia-smi on the node, and repair or reload the driver. If nvidia-smi works there, check "
                "--nvidia-smi and the agent's access to the devices.",
      .closes_when = "the driver answers",
  });
}

}  // namespace gpuwitness::health
