#include "health/engine.h"

#include <algorithm>

#include "health/commands.h"
#include "health/events/closing.h"
#include "health/events/kernel_events.h"
#include "health/gpu_checks/observation.h"
#include "health/gpu_checks/rules.h"
#include "health/host_checks/host.h"
#include "health/inherited.h"
#include "health/inventory/inventory.h"
#include "health/inventory/workloads.h"
#include "health/notices.h"

namespace gpuwitness::health {
namespace {

constexpr std::string_view kLogSubject = "kernel_log";

void take(Context& context, const Tick& /*tick*/) {
  if (!context.settings.reads_log) {
    apply_verdict(context, Kind::kBlind, std::nullopt, kLogSubject, Verdict::clear(ClosedBy::kOperator));
  }
}

void take(Context& context, const Boot& boot) { start_boot(context, boot); }

void take(Context& context, const LogEnd& end) {
  State& state = context.state;
  if (!state.live.log_problem.empty()) restart_quiet_time(context);
  state.live.log_problem.clear();
  state.live.log_through = end.through;
  state.installed = true;
  apply_verdict(context, Kind::kBlind, std::nullopt, kLogSubject, Verdict::clear());
}

void take(Context& context, const LogUnreadable& fact) {
  context.state.live.log_problem = fact.problem;
  context.state.live.log_through.reset();
  restart_quiet_time(context);
  apply_verdict(context, Kind::kBlind, std::nullopt, kLogSubject, judge_log_blindness(fact));
}

void take(Context& context, const RecordsLost& lost) {
  context.state.records_lost += lost.count;
  restart_quiet_time(context);
}

void take(Context& context, const LedgerStatus& status) {
  context.state.live.ledger_problem = status.problem;
  apply_verdict(context, Kind::kStorage, std::nullopt, "ledger", judge_ledger(status));
}

void take(Context& context, const OutboxStatus& status) {
  apply_verdict(context, Kind::kStorage, std::nullopt, "outbox", judge_outbox(status));
}

void take(Context& context, const InheritedFaults& faults) { inherit_faults(context, faults); }

void take(Context& context, const SourceStatus& status) {
  context.state.live.source_problems[status.name] = status.problem;
}

void take(Context& context, const HostSnapshot& host) { take_host(context, host); }

void take(Context& context, const Allocations& allocations) { apply_allocations(context, allocations); }

void take(Context& context, const Snapshot& snapshot) { take_snapshot(context, snapshot); }

void take(Context& context, const Pause& pause) {
  if (!context.state.paused_until) context.state.live.paused = false;
  context.state.paused_until = pause.length > 0ms ? std::optional(context.now.uptime + pause.length) : std::nullopt;
}

}  // namespace

bool has_suspicion(const State& state) {
  const auto is_young = [](const auto& entry) { return entry.second.observations < kInARow; };
  return std::ranges::any_of(state.live.streaks, is_young) || std::ranges::any_of(state.slots, [](const Slot& slot) {
           const int strikes = std::max(slot.live.left_out, slot.live.hangs);
           return strikes > 0 && strikes < kInARow;
         });
}

std::optional<Duration> time_to_next_deadline(const State& state, const Settings& settings, Moment now) {
  std::optional<Duration> next;
  for (const OpenIncident& incident : state.open) {
    std::optional<Duration> left;
    if (incident.closing == Closing::kDrill) {
      left = incident.drill_ends - now.uptime;
    } else if (incident.closing != Closing::kCondition && settings.expire_after) {
      left = incident.last_seen + *settings.expire_after - now.wall;
    }
    // One that is overdue waits for the kernel log, whose next fact closes it.
    if (left && *left > 0ms) next = std::min(next.value_or(*left), *left);
  }
  return next;
}

Result<CommandReply> apply(State& state, const Settings& settings, const Fact& fact, Moment now, Changes& changes) {
  Context context{state, settings, now, changes};
  Result<CommandReply> reply;
  std::visit(
      [&]<class T>(const T& one) {
        if constexpr (std::is_same_v<T, KernelEvent>) {
          take_event(context, one);
        } else if constexpr (std::is_same_v<T, SetHealthy>) {
          reply = set_healthy(context, one);
        } else if constexpr (std::is_same_v<T, StartDrill>) {
          reply = start_drill(context, one);
        } else if constexpr (std::is_same_v<T, Notices>) {
          reply = take_notices(context, one);
          if (!one.source.empty()) take(context, SourceStatus{one.source, reply ? "" : reply.error().message});
        } else {
          take(context, one);
        }
      },
      fact);
  // No line completes the evidence for a repair, and a storm has a million of them.
  if (!std::holds_alternative<KernelEvent>(fact)) {
    close_on_evidence(context);
    retire_addresses(context);
  }
  return reply;
}

}  // namespace gpuwitness::health
