#include "health/rules/rules.h"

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

}  // namespace gpuwitness::health
