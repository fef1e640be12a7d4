#include "health/gpu_checks/contact.h"

#include <algorithm>

#include "health/events/repair.h"
#include "health/gpu_checks/readings.h"
#include "health/gpu_checks/recovery.h"

namespace gpuwitness::health {
namespace {

bool is_off_bus(const State& state, const Slot& slot) {
  const bool has_left_sysfs = state.live.has_bus && slot.seen_on_bus && !slot.is_on_bus();
  return has_left_sysfs || slot.live.bus == BusPresence::kAllOnes;
}

// Where the driver cannot be asked about a GPU, being on the bus counts as its answer.
bool counts_as_answer(const Context& context, const Slot& slot, const GpuSnapshot* gpu) {
  if (is_off_bus(context.state, slot)) return false;
  if (gpu != nullptr && gpu->responded()) return true;
  const bool cannot_be_asked = slot.passed_through || !context.settings.probes_hardware;
  return cannot_be_asked && slot.is_on_bus();
}

void count_misses(const Context& context, Slot::Live& live, ProbeStatus status) {
  const bool others_answer = context.state.live.driver_answers;
  Misses& misses = live.misses;
  // A GPU that the driver cannot reach is left out if others answer. If none does, it counts as hung.
  const bool is_left_out = others_answer && (status == ProbeStatus::kLeftOut || status == ProbeStatus::kLost);
  const bool is_hung = status == ProbeStatus::kHung || (status == ProbeStatus::kLost && !others_answer);
  misses.left_out = is_left_out && !live.answered_at ? count_in_a_row(context, misses.left_out) : 0;
  if (status == ProbeStatus::kNotAsked) return;  // as after a hang, which must not reset the count
  misses.hung = is_hung ? count_in_a_row(context, misses.hung) : 0;
  misses.hung_alone = is_hung && others_answer ? count_in_a_row(context, misses.hung_alone) : 0;
}

std::string why_no_readings(const State& state, const Slot& slot, const Snapshot& snapshot) {
  if (is_off_bus(state, slot)) return "it is off the bus";
  if (const GpuSnapshot* gpu = snapshot.gpu_at(slot.pci); gpu != nullptr && !gpu->problem.empty()) return gpu->problem;
  return snapshot.problem.empty() ? "nvidia-smi does not list it" : snapshot.problem;
}

void update_recovery_demand(Context& context, Slot& slot, ProbeStatus status, Duration started) {
  const std::optional<Action> recovery = demanded_recovery(slot.live.readings, status);
  if (!recovery) return;
  slot.this_boot.recovery_demanded = *recovery != Action::kNone;
  for (OpenIncident& incident : context.state.open) {
    if (is_about(incident, slot)) note_demand(context, incident, slot.this_boot.recovery_demanded, started);
  }
}

}  // namespace

void update_contact(Context& context, Slot& slot, const Snapshot& snapshot) {
  const GpuSnapshot* gpu = snapshot.gpu_at(slot.pci);
  const bool answers = counts_as_answer(context, slot, gpu);
  slot.live.answered_at = answers ? std::optional(snapshot.started) : std::nullopt;
  count_misses(context, slot.live, probe_status_of(slot, snapshot));

  if (has_readings_in(snapshot, slot)) {
    store_readings(context, slot, *gpu, snapshot.at);
    if (gpu->responded()) update_recovery_demand(context, slot, gpu->probe_status, snapshot.started);
  } else {
    slot.live.problem = why_no_readings(context.state, slot, snapshot);
    miss_readings(context, slot, snapshot.at);
  }

  if (answers) {
    slot.this_boot.contact = Contact::kAnswering;
    slot.reinstate();
  } else if (slot.is_answering() && slot.live.misses.unread >= kInARow) {
    slot.this_boot.contact = Contact::kSilent;
  }
}

bool has_readings_in(const Snapshot& snapshot, const Slot& slot) {
  return slot.live.answered_at && snapshot.gpu_at(slot.pci) != nullptr;
}

ProbeStatus probe_status_of(const Slot& slot, const Snapshot& snapshot) {
  if (const GpuSnapshot* gpu = snapshot.gpu_at(slot.pci); gpu != nullptr && gpu->probe_status != ProbeStatus::kLeftOut)
    return gpu->probe_status;
  const std::optional<int> index = slot.this_boot.nvidia_smi_index ? slot.this_boot.nvidia_smi_index : slot.index;
  if (slot.live.exempt || std::ranges::count(snapshot.resting_indexes, index) > 0) return ProbeStatus::kNotAsked;
  return std::ranges::count(snapshot.hung_indexes, index) > 0 ? ProbeStatus::kHung : ProbeStatus::kLeftOut;
}

}  // namespace gpuwitness::health
