#include "health/gpu_checks/observation.h"

#include <algorithm>

#include "health/events/old_lines.h"
#include "health/events/refusals.h"
#include "health/gpu_checks/check.h"
#include "health/gpu_checks/contact.h"
#include "health/gpu_checks/readings.h"
#include "health/gpu_checks/wear.h"
#include "health/inventory/inventory.h"
#include "health/inventory/workloads.h"
#include "health/load_tests.h"
#include "health/self_checks.h"

namespace gpuwitness::health {
namespace {

// A row without a single live value, from a device that has given them before, is no answer.
bool is_hollow(const State& state, const GpuSnapshot& gpu) {
  if (gpu.probe_status != ProbeStatus::kAnswered || has_vitals(gpu.readings)) return false;
  if (gpu.readings[Field::kTemperature].is_forbidden()) return false;
  const Slot* slot = find_slot(state, gpu.pci);
  return slot != nullptr && slot->gave_vitals && (gpu.uuid.empty() || gpu.uuid == slot->uuid);
}

Snapshot with_hollow_gpus_lost(const State& state, Snapshot snapshot) {
  for (GpuSnapshot& gpu : snapshot.gpus) {
    if (!is_hollow(state, gpu)) continue;
    gpu.probe_status = ProbeStatus::kLost;
    gpu.problem = "nvidia-smi lists it without any live reading";
  }
  return snapshot;
}

void note_pause(State& state) {
  state.driver_silent_since.reset();
  for (Slot& slot : state.slots) {
    slot.live.readings.mark_stale();
    for (const GpuCheck* check : kGpuChecks) {
      if (check->pause != nullptr) check->pause(slot);
    }
  }
}

void update_checks(Context& context, const Snapshot& snapshot) {
  for (Slot& slot : context.state.slots) {
    const Observation observation{context, snapshot.started, has_readings_in(snapshot, slot)};
    for (const GpuCheck* check : kGpuChecks) {
      if (check->update != nullptr) check->update(slot, observation);
    }
  }
}

void judge_gpu(Context& context, const Slot& slot, ProbeStatus probe_status) {
  const GpuView gpu{context.state, context.settings, slot, slot.live.readings, probe_status, context.now};
  const bool answers = is_response(probe_status) && slot.live.answered_at;
  for (const GpuCheck* check : kGpuChecks) {
    if (answers || check->judges == GpuCheck::Judges::kAllGpus)
      apply_verdict(context, {check->kind, slot.pci, std::string(check->subject)}, check->judge(gpu));
  }
}

void run_checks(Context& context, const Snapshot& snapshot) {
  for (const Slot& slot : context.state.slots) {
    if (slot.is_checked()) judge_gpu(context, slot, probe_status_of(slot, snapshot));
  }
  const NodeView node{context.state, context.settings, snapshot};
  for (const GpuCheck* check : kGpuChecks) {
    if (check->judge_node != nullptr)
      apply_verdict(context, {check->kind, std::nullopt, std::string(check->subject)}, check->judge_node(node));
  }
}

void apply_observation(Context& context, const Snapshot& snapshot) {
  State& state = context.state;
  if (state.paused_until && *state.paused_until <= snapshot.started) state.paused_until.reset();
  state.live.observed_at = context.now.uptime;
  state.live.fresh_until = context.now.uptime + snapshot.valid_for;
  state.live.driver_answers = snapshot.responded();
  state.live.driver_problem = snapshot.problem;
  const bool has_failed = context.settings.probes_hardware && !state.live.driver_answers;
  state.failures = has_failed ? count_in_a_row(context, state.failures) : 0;

  update_inventory(context, snapshot);
  for (Slot& slot : state.slots) update_contact(context, slot, snapshot);
  place_workloads(context);
  update_checks(context, snapshot);

  settle_refusals(context, snapshot);
  run_checks(context, snapshot);
  check_driver_answers(context);
  confirm_old_lines(context);
  check_wear(context);
  note_work(context);
}

}  // namespace

void apply_snapshot(Context& context, const Snapshot& snapshot) {
  State& state = context.state;
  if (!snapshot.boot.empty() && snapshot.boot != state.boot) return;
  context.extra_observation = snapshot.extra;
  state.live.paused = snapshot.paused;
  if (snapshot.paused) return note_pause(state);

  const bool has_hollow_gpu =
      std::ranges::any_of(snapshot.gpus, [&](const auto& gpu) { return is_hollow(state, gpu); });
  if (has_hollow_gpu && context.settings.probes_hardware) {
    apply_observation(context, with_hollow_gpus_lost(state, snapshot));
  } else {
    apply_observation(context, snapshot);
  }
}

void accept_gpu_fault(Context& context, const Incident& incident) {
  Slot* slot = find_slot(context.state, incident.pci);
  if (slot == nullptr) return;
  for (const GpuCheck* check : kGpuChecks) {
    if (check->kind == incident.kind && check->subject == incident.subject && check->accept != nullptr)
      check->accept(*slot, context.now);
  }
}

}  // namespace gpuwitness::health
