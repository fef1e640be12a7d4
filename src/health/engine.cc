#include "health/engine.h"

#include <algorithm>

#include "health/boot.h"
#include "health/commands.h"
#include "health/events/closing.h"
#include "health/events/kernel_events.h"
#include "health/gpu_checks/observation.h"
#include "health/holds.h"
#include "health/host_checks/host.h"
#include "health/inherited.h"
#include "health/inventory/inventory.h"
#include "health/inventory/workloads.h"
#include "health/load_tests.h"
#include "health/notices.h"
#include "health/self_checks.h"

namespace gpuwitness::health {
namespace {

// Hands each type of fact to the code that knows it.
struct FactHandler {
  Context& context;
  Result<CommandReply>& reply;

  void operator()(const Tick& /*tick*/) const { check_log_is_wanted(context); }
  void operator()(const Boot& boot) const { start_boot(context, boot); }
  void operator()(const KernelEvent& event) const { apply_event(context, event); }
  void operator()(const Snapshot& snapshot) const { apply_snapshot(context, snapshot); }
  void operator()(const HostSnapshot& host) const { apply_host_snapshot(context, host); }
  void operator()(const BmcSnapshot& bmc) const { apply_bmc_snapshot(context, bmc); }
  void operator()(const Allocations& allocations) const { apply_allocations(context, allocations); }
  void operator()(const InheritedFaults& faults) const { inherit_faults(context, faults); }
  void operator()(const SlurmDrain& drain) const { note_slurm_drain(context, drain); }
  void operator()(const LedgerStatus& status) const { check_ledger(context, status); }
  void operator()(const LedgerLost& /*lost*/) const { report_ledger_lost(context); }
  void operator()(const OutboxStatus& status) const { check_outbox(context, status); }
  void operator()(const SetHealthy& command) const { reply = set_healthy(context, command); }
  void operator()(const Acknowledge& command) const { reply = acknowledge(context, command); }
  void operator()(const HoldGpus& command) const { reply = hold_gpus(context, command); }
  void operator()(const ReleaseGpus& command) const { reply = release_gpus(context, command); }
  void operator()(const LoadTest& test) const { reply = apply_load_test(context, test); }
  void operator()(const StartDrill& command) const { reply = start_drill(context, command); }
  void operator()(const Pause& command) const { pause_observation(context, command); }

  void operator()(const SourceStatus& status) const {
    context.state.live.source_problems[status.name] = status.problem;
  }

  void operator()(const Notices& notices) const {
    reply = apply_notices(context, notices);
    if (!notices.source.empty()) (*this)(SourceStatus{notices.source, reply ? "" : reply.error().message});
  }

  void operator()(const LogEnd& end) const {
    State& state = context.state;
    if (!state.live.log_problem.empty()) restart_quiet_time(context);
    state.live.log_problem.clear();
    state.live.log_through = end.through;
    state.installed = true;
    report_log_read(context);
  }

  void operator()(const LogUnreadable& unreadable) const {
    context.state.live.log_problem = unreadable.problem;
    context.state.live.log_through.reset();
    restart_quiet_time(context);
    report_log_unreadable(context, unreadable);
  }

  void operator()(const RecordsLost& lost) const {
    context.state.records_lost += lost.count;
    restart_quiet_time(context);
  }
};

bool has_begun_to_fail(const Slot& slot) {
  const int misses = std::max(slot.live.misses.left_out, slot.live.misses.hung);
  return misses > 0 && misses < kInARow;
}

}  // namespace

bool has_suspicion(const State& state) {
  const auto needs_more_observations = [](const auto& entry) { return entry.second.observations < kInARow; };
  return std::ranges::any_of(state.live.pending, needs_more_observations) ||
         std::ranges::any_of(state.slots, has_begun_to_fail);
}

std::optional<Duration> time_to_next_deadline(const State& state, const Settings& settings, Moment now) {
  std::optional<Duration> next;
  const auto add = [&](Duration left) {
    if (left > 0ms) next = std::min(next.value_or(left), left);
  };
  for (const Hold& hold : state.holds) add(hold.until.value_or(now.wall) - now.wall);
  for (const OpenIncident& incident : state.open) {
    if (incident.ack) add(incident.ack->until.value_or(now.wall) - now.wall);
    std::optional<Duration> left;
    if (incident.closing == Closing::kDrill) {
      left = incident.drill_ends - now.uptime;
    } else if (incident.closing != Closing::kCondition && settings.expire_after) {
      left = incident.last_seen + *settings.expire_after - now.wall;
    }
    // An incident that is overdue waits for the kernel log, whose next fact closes it.
    if (left) add(*left);
  }
  return next;
}

Result<CommandReply> apply(State& state, const Settings& settings, const Fact& fact, Moment now, Changes& changes) {
  Context context{state, settings, now, changes};
  Result<CommandReply> reply;
  std::visit(FactHandler{context, reply}, fact);
  // No kernel line completes the evidence for a repair, and a storm has a million of them.
  if (!std::holds_alternative<KernelEvent>(fact)) {
    close_on_evidence(context);
    retire_addresses(context);
    update_holds(context);
    end_acknowledgements(context);
  }
  return reply;
}

}  // namespace gpuwitness::health
