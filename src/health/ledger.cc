#include "health/gpu_checks/rules.h"

namespace gpuwitness::health {

Verdict judge_ledger(const LedgerStatus& status) {
  if (status.problem.empty()) return Verdict::clear();
  return Verdict::fault({
      .severity = Health::kDegraded,
      .summary = "The ledger cannot be written, so a restart would forget what happens now",
      .evidence = status.problem,
      .remedy = "Make room on the disk of the state folder, or repair it. Alerts go on meanwhile.",
      .closes_when = "the ledger has been written",
  });
}

Verdict judge_outbox(const OutboxStatus& status) {
  if (status.problem.empty()) return Verdict::clear();
  return Verdict::fault({
      .severity = Health::kDegraded,
      .summary = "The outbox cannot be written, so a restart would lose or repeat messages",
      .evidence = status.problem,
      .remedy = "Make room on the disk of the state folder, or repair it. Messages go out meanwhile.",
      .closes_when = "the outbox has been written",
  });
}

}  // namespace gpuwitness::health
