#include "health/self_checks.h"

#include "base/text.h"
#include "health/condition.h"

namespace gpuwitness::health {
namespace {

// Long enough for a boot or a driver upgrade to pass quietly.
constexpr Duration kMaxDriverSilence = 15min;

ConditionKey log_condition() { return {Kind::kBlind, std::nullopt, "kernel_log"}; }

catalog::Reason reason_of(LogUnreadable::Source source) {
  switch (source) {
    case LogUnreadable::Source::kJournal:
      return "journal_unreadable";
    case LogUnreadable::Source::kFile:
      return "log_file_unreadable";
    case LogUnreadable::Source::kPipe:
      return "log_pipe_unreadable";
    case LogUnreadable::Source::kKmsg:
      break;
  }
  return "kmsg_unreadable";
}

bool needs_driver(const Slot& slot) { return slot.is_checked() && !slot.passed_through && !slot.live.exempt; }

Verdict judge_driver(const Context& context) {
  const State& state = context.state;
  if (!context.settings.probes_hardware) return Verdict::clear(ClosedBy::kOperator);
  if (!state.driver_silent_since) return Verdict::clear();
  if (context.now.uptime - *state.driver_silent_since < kMaxDriverSilence) return Verdict::no_evidence();
  return Verdict::fault(
      {.reason = "driver_silent", .severity = Health::kUnhealthy, .evidence = state.live.driver_problem});
}

Verdict judge_file(catalog::Reason reason, const std::string& problem) {
  return problem.empty() ? Verdict::clear() : Verdict::fault({.reason = reason, .evidence = problem});
}

}  // namespace

void report_log_unreadable(Context& context, const LogUnreadable& unreadable) {
  const Fault fault{
      .reason = reason_of(unreadable.source), .severity = Health::kUnhealthy, .evidence = unreadable.problem};
  apply_verdict(context, log_condition(), Verdict::fault(fault));
}

void report_log_read(Context& context) { apply_verdict(context, log_condition(), Verdict::clear()); }

void check_log_is_wanted(Context& context) {
  if (!context.settings.reads_log) apply_verdict(context, log_condition(), Verdict::clear(ClosedBy::kOperator));
}

void check_driver_answers(Context& context) {
  State& state = context.state;
  const bool is_silent =
      context.settings.probes_hardware && !state.live.driver_answers && std::ranges::any_of(state.slots, needs_driver);
  if (!is_silent) {
    state.driver_silent_since.reset();
  } else if (!state.driver_silent_since) {
    state.driver_silent_since = context.now.uptime;
  }
  apply_verdict(context, {Kind::kBlind, std::nullopt, "driver"}, judge_driver(context));
}

void note_slurm_drain(Context& context, const SlurmDrain& drain) {
  SlurmDrain& stored = context.state.slurm_drain = {drain.owner, sanitize(drain.reason, 300)};
  const bool waits = drain.owner == SlurmDrain::Owner::kUnclear;
  apply_verdict(context, {Kind::kRuntime, std::nullopt, "slurm"},
                waits ? Verdict::fault({.reason = "slurm_waits", .evidence = "Slurm's reason: " + stored.reason})
                      : Verdict::clear());
}

void check_ledger(Context& context, const LedgerStatus& status) {
  context.state.live.ledger_problem = status.problem;
  apply_verdict(context, {Kind::kStorage, std::nullopt, "ledger"}, judge_file("ledger_unwritable", status.problem));
}

// Nothing can show what the ledger held, so only an operator closes this.
void report_ledger_lost(Context& context) {
  apply_verdict(context, {Kind::kStorage, std::nullopt, "lost ledger"},
                judge_file("ledger_lost", "the agent has run here before, and has started with an empty ledger"));
}

void check_outbox(Context& context, const OutboxStatus& status) {
  apply_verdict(context, {Kind::kStorage, std::nullopt, "outbox"}, judge_file("outbox_unwritable", status.problem));
}

}  // namespace gpuwitness::health
