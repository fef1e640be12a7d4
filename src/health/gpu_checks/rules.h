// One function per condition, each in a file of its own.
#pragma once

#include "health/condition.h"

namespace gpuwitness::health {

// What a rule sees of one GPU after an observation. Readings that are not fresh give no value.
struct GpuView {
  const State& state;
  const Settings& settings;
  const Slot& slot;
  const Readings& readings;
  ProbeStatus probe_status;
  Moment now;
};

Verdict judge_missing(const GpuView& gpu);
Verdict judge_unresponsive(const GpuView& gpu);
// These are asked only about a GPU whose readings have just been taken.
Verdict judge_reset_required(const GpuView& gpu);
Verdict judge_gpu_memory(const GpuView& gpu);
Verdict judge_frozen(const GpuView& gpu);
Verdict judge_partial(const GpuView& gpu);
Verdict judge_slowdown(const GpuView& gpu);
Verdict judge_pcie_link(const GpuView& gpu);
Verdict judge_nvlink(const GpuView& gpu);
Verdict judge_fabric_health(const GpuView& gpu);
Verdict judge_peer_drain(const GpuView& gpu);
Verdict judge_drift(const GpuView& gpu);

// About the node.
Verdict judge_reboot_demand(const State& state);
Verdict judge_unnamed_hang(const State& state, const Snapshot& snapshot);
Verdict judge_gpu_count(const State& state, const Settings& settings);
Verdict judge_log_blindness(const LogUnreadable& fact);
// Keeps the time since which no driver has answered.
Verdict judge_driver_blindness(State& state, const Settings& settings, Moment now);
Verdict judge_ledger(const LedgerStatus& status);
Verdict judge_outbox(const OutboxStatus& status);

// Whether the GPU's readings have not moved for --frozen-after. By itself that is no fault: an idle GPU can do it.
bool stands_still(const Slot& slot, const Settings& settings, Moment now);

// What the driver asks to be done about a GPU: kNone, kResetGpu or kReboot. Nothing if that cannot be read,
// or while it only waits for the traffic between GPUs to end.
std::optional<Action> demanded_recovery(const Readings& readings, ProbeStatus answer);

}  // namespace gpuwitness::health
