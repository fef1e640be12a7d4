// The agent's own trouble: it cannot read the kernel log, no driver answers it, it cannot write its state, or it
// cannot return the node to Slurm.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

void report_log_unreadable(Context& context, const LogUnreadable& unreadable);
void report_log_read(Context& context);
// Closes the incident about the kernel log if the operator has turned that source off.
void check_log_is_wanted(Context& context);

// Call it after each observation.
void check_driver_answers(Context& context);

// Remembers it, and raises an incident while a repaired node waits for a person.
void note_slurm_drain(Context& context, const SlurmDrain& drain);

void check_ledger(Context& context, const LedgerStatus& status);
void report_ledger_lost(Context& context);
void check_outbox(Context& context, const OutboxStatus& status);

}  // namespace gpuwitness::health
