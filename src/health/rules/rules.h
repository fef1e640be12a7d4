// One function per condition, each in a file of its own.
#pragma once

#include "health/condition.h"

namespace gpuwitness::health {

// One failure can be a slow moment; this many in a row are evidence.
constexpr int kInARow = 3;

Verdict judge_missing(const State& state, const Slot& slot);

Verdict judge_log_blindness(const LogUnreadable& fact);
// Keeps the time since which no driver has answered.
Verdict judge_driver_blindness(State& state, const Settings& settings, Moment now);

Verdict judge_ledger(const LedgerStatus& status);

}  // namespace gpuwitness::health
