#include "health/gpu_checks/observation.h"

#include <algorithm>

#include "health/events/closing.h"
#include "health/events/kernel_events.h"
#include "health/events/old_lines.h"
#include "health/gpu_checks/readings.h"
#include "health/gpu_checks/rules.h"
#include "health/gpu_checks/wear.h"
#include "health/inventory/inventory.h"
#include "health/inventory/workloads.h"

namespace gpuwitness::health {
namespace {

struct Rule {
  Kind kind;
  Verdict (*judge)(const GpuView&);
  bool needs_readings = true;
  std::string_view subject = {};
};

constexpr Rule kRules[] = {
    {Kind::kMissing, judge_missing, false},
    {Kind::kUnresponsive, judge_unresponsive, false},
    {Kind::kResetRequired, judge_reset_required},
    {Kind::kGpuMemory, judge_gpu_memory},
    {Kind::kFrozen, judge_frozen},
    {Kind::kPartial, judge_partial},
    {Kind::kSlowdown, judge_slowdown},
    {Kind::kLink, judge_pcie_link, true, "pcie"},
    {Kind::kLink, judge_nvlink, true, "nvlink"},
    {Kind::kLink, judge_fabric_health, true, "fabric"},
    {Kind::kLink, judge_peer_drain, true, "drain"},
    {Kind::kDrift, judge_drift},
};

ProbeStatus answer_of(const Slot& slot, const Snapshot& snapshot) {
  if (const GpuSnapshot* gpu = snapshot.gpu_at(slot.pci); gpu != nullptr && gpu->probe_status != ProbeStatus::kLeftOut)
    return gpu->probe_status;
  const std::optional<int> index = slot.this_boot.nvidia_smi_index ? slot.this_boot.nvidia_smi_index : slot.index;
  if (slot.live.exempt || std::ranges::count(snapshot.resting_indexes, index) > 0) return ProbeStatus::kNotAsked;
  return std::ranges::count(snapshot.hung_indexes, index) > 0 ? ProbeStatus::kHung : ProbeStatus::kLeftOut;
}

// Only a change from a demand to none is evidence of a reset: a hung GPU can say "None" too.
void watch_demand(Context& context, Slot& slot, ProbeStatus answer, Duration started) {
  const auto action = demanded_recovery(slot.live.readings, answer);
  if (!action) return;
  const bool demanded = *action != Action::kNone;
  slot.this_boot.recovery_demanded = demanded;
  for (OpenIncident& incident : context.state.open) {
    if (!is_about(incident, slot)) continue;
    if (!demanded && incident.demand_observed) note_repair(incident, ClosedBy::kReset, started);
    // A look that began before the incident's latest line may show the demand of an earlier fault.
    const bool is_its_own = incident.demand_observed || started >= incident.quiet_since;
    incident.demand_observed = demanded && is_its_own;
  }
}

void count_silence(const Context& context, Slot::Live& live, ProbeStatus answer, bool others_answer) {
  const bool lost = answer == ProbeStatus::kLost;
  const bool left_out = others_answer && (lost || answer == ProbeStatus::kLeftOut);
  live.left_out = left_out && !live.answered_at ? one_more(context, live.left_out) : 0;
  if (answer == ProbeStatus::kNotAsked) return;
  // A lost GPU is missing if others answer. If none does, that is all that can be said of it.
  const bool hangs = answer == ProbeStatus::kHung || (lost && !others_answer);
  live.hangs = hangs ? one_more(context, live.hangs) : 0;
  live.hangs_alone = hangs && others_answer ? one_more(context, live.hangs_alone) : 0;
}

void hear_answer(Context& context, Slot& slot, const Snapshot& snapshot) {
  const State::Live& node = context.state.live;
  const GpuSnapshot* gpu = snapshot.gpu_at(slot.pci);
  const bool spoke = gpu != nullptr && gpu->responded();
  const bool off_bus = slot.live.all_ones || (node.has_bus && slot.seen_on_bus && !slot.live.on_bus);
  const bool presence_is_enough = slot.passed_through || !context.settings.probes_hardware;
  const bool answers = !off_bus && (spoke || (presence_is_enough && slot.live.on_bus));
  slot.live.answered_at = answers ? std::optional(snapshot.started) : std::nullopt;
  count_silence(context, slot.live, answer_of(slot, snapshot), node.driver_answers);
  if (answers) {
    slot.this_boot.answered = true;
    slot.this_boot.silent = false;
    slot.retired.reset();
  }
  if (!answers || gpu == nullptr) {
    slot.live.problem = off_bus                                   ? "it is off the bus"
                        : gpu != nullptr && !gpu->problem.empty() ? gpu->problem
                        : !snapshot.problem.empty()               ? snapshot.problem
                                                                  : "nvidia-smi does not list it";
    miss_readings(context, slot, snapshot);
    if (!answers && slot.live.failures >= kInARow) slot.this_boot.silent = true;
    return;
  }
  take_readings(context, slot, *gpu, snapshot);
  if (spoke) watch_demand(context, slot, gpu->probe_status, snapshot.started);
}

// A row without a single live value, from a card that has given them, is no answer.
bool is_hollow(const State& state, const GpuSnapshot& gpu) {
  const Slot* slot = find_slot(state, gpu.pci);
  return gpu.probe_status == ProbeStatus::kAnswered && slot != nullptr && slot->gave_vitals &&
         (gpu.uuid.empty() || gpu.uuid == slot->uuid) && !has_vitals(gpu.readings) &&
         !gpu.readings[Field::kTemperature].is_forbidden();
}

void ask_rules(Context& context, const Snapshot& snapshot) {
  State& state = context.state;
  for (const Slot& slot : state.slots) {
    if (slot.retired || slot.log_only) continue;
    const GpuView gpu{state, context.settings, slot, slot.live.readings, answer_of(slot, snapshot), context.now};
    for (const Rule& rule : kRules) {
      if (rule.needs_readings && !(is_response(gpu.probe_status) && slot.live.answered_at)) continue;
      apply_verdict(context, rule.kind, slot.pci, rule.subject, rule.judge(gpu));
    }
  }
  const Settings& settings = context.settings;
  apply_verdict(context, Kind::kResetRequired, std::nullopt, "", judge_reboot_demand(state));
  apply_verdict(context, Kind::kUnresponsive, std::nullopt, "", judge_unnamed_hang(state, snapshot));
  apply_verdict(context, Kind::kDrift, std::nullopt, "", judge_gpu_count(state, settings));
  apply_verdict(context, Kind::kBlind, std::nullopt, "driver", judge_driver_blindness(state, settings, context.now));
}

}  // namespace

void take_snapshot(Context& context, const Snapshot& snapshot) {
  State& state = context.state;
  if (!snapshot.boot.empty() && snapshot.boot != state.boot) return;
  const auto hollow = [&](const GpuSnapshot& gpu) { return context.settings.probes_hardware && is_hollow(state, gpu); };
  if (std::ranges::any_of(snapshot.gpus, hollow)) {
    Snapshot corrected = snapshot;
    for (GpuSnapshot& gpu : corrected.gpus) {
      if (!hollow(gpu)) continue;
      gpu.probe_status = ProbeStatus::kLost;
      gpu.problem = "nvidia-smi lists it without any live reading";
    }
    return take_snapshot(context, corrected);
  }
  context.extra_observation = snapshot.extra;
  state.live.paused = snapshot.paused;
  if (snapshot.paused) {
    state.driver_silent_since.reset();
    for (Slot& slot : state.slots) {
      slot.live.readings.mark_stale();
      slot.live.stillness.since.reset();
    }
    return;
  }
  if (state.paused_until <= snapshot.started) state.paused_until.reset();
  State::Live& live = state.live;
  live.observed_at = context.now.uptime;
  live.fresh_until = context.now.uptime + snapshot.valid_for;
  live.driver_answers = snapshot.responded();
  live.driver_problem = snapshot.problem;
  state.failures = live.driver_answers || !context.settings.probes_hardware ? 0 : one_more(context, state.failures);
  update_inventory(context, snapshot);
  for (Slot& slot : state.slots) hear_answer(context, slot, snapshot);
  place_workloads(context);
  for (Slot& slot : state.slots) note_work(slot, snapshot.started);
  settle_refusals(context, snapshot);
  ask_rules(context, snapshot);
  confirm_old_lines(context);
  judge_wear(context);
}

}  // namespace gpuwitness::health
