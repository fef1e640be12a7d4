#include "health/inventory/workloads.h"

#include <algorithm>

namespace gpuwitness::health {
namespace {

constexpr size_t kMaxWorkloads = 64;
// A fault can kill its pod well before three observations have shown it. So a new incident also gets the workloads
// that have left within this time.
constexpr Duration kRecentDeparture = 2min;
// After an incident opens, the scheduler is asked again at once. Within this time, it can add a pod that it had not
// reported before.
constexpr Duration kLateAllocations = 10s;
// Less than any CUDA context, and more than an idle GPU with MIG devices shows.
constexpr double kMinLeftoverMib = 256;

bool is_allocation_of(const Allocation& allocation, const Slot& slot) {
  if (allocation.uuid.empty())
    return allocation.minor ? allocation.minor == slot.layout.minor
                            : allocation.index == slot.this_boot.nvidia_smi_index;
  const auto& migs = slot.layout.mig_devices;
  return allocation.uuid == slot.uuid || (migs && std::ranges::count(*migs, allocation.uuid, &MigDevice::uuid) > 0);
}

Workload* find_workload(std::vector<Workload>& list, const Workload& workload) {
  const auto found = std::ranges::find_if(list, [&](const Workload& listed) { return listed.is_same(workload); });
  return found == list.end() ? nullptr : &*found;
}

// A pod's uid and owner come from the API server, some time after its name.
void add_workload(std::vector<Workload>& list, const Workload& workload) {
  Workload* known = find_workload(list, workload);
  if (known == nullptr && list.size() < kMaxWorkloads) list.push_back(workload);
  if (known != nullptr && !workload.uid.empty()) *known = workload;
}

// Fills in the details of a listed workload, unless they are those of a later pod with the same name.
void complete_workload(std::vector<Workload>& list, const Workload& workload) {
  Workload* known = find_workload(list, workload);
  if (known != nullptr && !workload.uid.empty() && (known->uid.empty() || known->uid == workload.uid))
    *known = workload;
}

void update_workloads(const Context& context, OpenIncident& incident) {
  const auto merge = context.now.uptime < incident.takes_workloads_until ? add_workload : complete_workload;
  for (const Slot& slot : context.state.slots) {
    if (!affects(context.state, incident, slot)) continue;
    for (const Workload& workload : slot.this_boot.workloads) merge(incident.workloads, workload);
  }
}

std::vector<Workload> current_workloads(const State& state, const Slot& slot) {
  std::vector<Workload> workloads;
  for (const Process& process : slot.live.processes) {
    if (!process.job.empty() && slot.live.misses.unread < kInARow)
      add_workload(workloads, Workload::of_job(process.job));
  }
  if (!state.live.allocations || slot.is_retired()) return workloads;
  for (const Allocation& allocation : *state.live.allocations) {
    if (is_allocation_of(allocation, slot)) add_workload(workloads, allocation.workload);
  }
  return workloads;
}

void note_departures(Slot& slot, std::vector<Workload>& current, Duration now) {
  bool any_stayed = false;
  for (const Workload& workload : slot.this_boot.workloads) {
    if (find_workload(current, workload) != nullptr) {
      any_stayed = true;
    } else {
      slot.live.departed.emplace_back(workload, now);
    }
  }
  // Once new workloads have the GPU to themselves, a fault is no longer put down to the old ones.
  const bool is_handed_over = !current.empty() && !any_stayed;
  keep_last(slot.live.departed, is_handed_over ? 0 : kMaxWorkloads);
}

void assign_workloads(Context& context) {
  for (Slot& slot : context.state.slots) {
    std::vector<Workload> current = current_workloads(context.state, slot);
    note_departures(slot, current, context.now.uptime);
    if (!current.empty()) slot.live.leftover_observations = 0;
    slot.this_boot.workloads = std::move(current);
  }
  for (OpenIncident& incident : context.state.open) update_workloads(context, incident);
}

// An allocation that fits no GPU could be any GPU's.
bool knows_all_allocations(const State& state) {
  if (!state.live.allocations || !state.live.allocations_complete) return false;
  return std::ranges::all_of(*state.live.allocations, [&](const Allocation& allocation) {
    return std::ranges::any_of(state.slots, [&](const Slot& slot) { return is_allocation_of(allocation, slot); });
  });
}

}  // namespace

void apply_allocations(Context& context, const Allocations& allocations) {
  context.state.live.allocations = allocations.all;
  context.state.live.allocations_complete = allocations.complete;
  assign_workloads(context);
}

void place_workloads(Context& context) {
  assign_workloads(context);
  const bool is_certain = knows_all_allocations(context.state);
  for (Slot& slot : context.state.slots) {
    const bool uses_memory = slot.live.readings.number(Field::kMemoryUsed).value_or(0) >= kMinLeftoverMib;
    const bool has_leftover = is_certain && uses_memory && slot.this_boot.workloads.empty();
    slot.live.leftover_observations = has_leftover ? count_in_a_row(context, slot.live.leftover_observations) : 0;
  }
}

void attach_workloads(Context& context, OpenIncident& incident) {
  for (const Slot& slot : context.state.slots) {
    if (!affects(context.state, incident, slot)) continue;
    for (const Workload& workload : slot.this_boot.workloads) add_workload(incident.workloads, workload);
    for (const auto& [workload, left_at] : slot.live.departed) {
      if (context.now.uptime - left_at <= kRecentDeparture) add_workload(incident.workloads, workload);
    }
  }
  // A line from the log's backlog may be far older than the pods that run now.
  const bool happens_now = context.state.live.log_through || !context.settings.reads_log;
  if (happens_now) incident.takes_workloads_until = context.now.uptime + kLateAllocations;
}

std::optional<double> leftover_memory(const State& state, const Slot& slot, const Readings& readings) {
  const bool has_lasted = state.live.allocations_complete && slot.live.leftover_observations == kInARow;
  return has_lasted ? readings.number(Field::kMemoryUsed) : std::nullopt;
}

}  // namespace gpuwitness::health
