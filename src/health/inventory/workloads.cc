#include "health/inventory/workloads.h"

#include <algorithm>

#include "health/condition.h"

namespace gpuwitness::health {
namespace {

constexpr size_t kMaxWorkloads = 64;
// A fault can kill its pod well before three observations have shown it.
constexpr Duration kDepartedFor = 2min;
// The scheduler is asked again at once, and may know of a pod that started after the last time.
constexpr Duration kLateNews = 10s;
// Less than any CUDA context, and more than an idle GPU with MIG devices shows.
constexpr double kMinLeftoverMib = 256;

bool names(const Allocation& allocation, const Slot& slot) {
  if (allocation.uuid.empty())
    return allocation.minor ? allocation.minor == slot.layout.minor
                            : allocation.index == slot.this_boot.nvidia_smi_index;
  const auto& migs = slot.layout.mig_devices;
  return allocation.uuid == slot.uuid || (migs && std::ranges::count(*migs, allocation.uuid, &MigDevice::uuid) > 0);
}

// Adds `news`, or completes the entry that it is about.
void merge(std::vector<Workload>& list, const Workload& news, bool may_add) {
  const auto known = std::ranges::find_if(list, [&](const Workload& one) { return one.is_same(news); });
  if (known == list.end()) {
    if (may_add && list.size() < kMaxWorkloads) list.push_back(news);
  } else if (!news.uid.empty() && (may_add || known->uid.empty() || known->uid == news.uid)) {
    *known = news;
  }
}

void add_workloads(const Context& context, OpenIncident& incident, bool at_opening) {
  const bool may_add = at_opening || context.now.uptime < incident.takes_workloads_until;
  for (const Slot& slot : context.state.slots) {
    if (!concerns(context.state, incident, slot)) continue;
    for (const Workload& one : slot.this_boot.workloads) merge(incident.workloads, one, may_add);
    for (const auto& [one, at] : slot.live.departed) {
      if (at_opening && context.now.uptime - at <= kDepartedFor) merge(incident.workloads, one, true);
    }
  }
}

void note_departures(Slot& slot, const std::vector<Workload>& present, Duration now) {
  bool any_stayed = false;
  for (const Workload& one : slot.this_boot.workloads) {
    const bool stayed = std::ranges::any_of(present, [&](const Workload& other) { return other.is_same(one); });
    if (!stayed) slot.live.departed.emplace_back(one, now);
    any_stayed = any_stayed || stayed;
  }
  keep_last(slot.live.departed, present.empty() || any_stayed ? kMaxWorkloads : 0);
}

void assign(Context& context) {
  State& state = context.state;
  const std::vector<Allocation> allocations = state.live.allocations.value_or(std::vector<Allocation>());
  for (Slot& slot : state.slots) {
    std::vector<Workload> now;
    for (const Process& process : slot.live.processes) {
      if (!process.job.empty() && slot.live.failures < kInARow) merge(now, Workload::of_job(process.job), true);
    }
    for (const Allocation& allocation : allocations) {
      if (!slot.retired && names(allocation, slot)) merge(now, allocation.workload, true);
    }
    note_departures(slot, now, context.now.uptime);
    if (!now.empty()) slot.live.unheld_with_memory = 0;
    slot.this_boot.workloads = std::move(now);
  }
  for (OpenIncident& incident : state.open) add_workloads(context, incident, false);
}

// A name that fits no GPU could be any GPU's.
bool all_placed(const State& state) {
  return state.live.allocations && state.live.allocations_complete &&
         std::ranges::all_of(*state.live.allocations, [&](const Allocation& allocation) {
           return std::ranges::any_of(state.slots, [&](const Slot& slot) { return names(allocation, slot); });
         });
}

}  // namespace

void apply_allocations(Context& context, const Allocations& allocations) {
  context.state.live.allocations = allocations.all;
  context.state.live.allocations_complete = allocations.complete;
  assign(context);
}

void place_workloads(Context& context) {
  assign(context);
  const bool certain = all_placed(context.state);
  for (Slot& slot : context.state.slots) {
    const bool unheld =
        certain && slot.this_boot.workloads.empty() && slot.live.readings.number(Field::kMemoryUsed) >= kMinLeftoverMib;
    slot.live.unheld_with_memory = unheld ? one_more(context, slot.live.unheld_with_memory) : 0;
  }
}

void note_workloads(Context& context, OpenIncident& incident) {
  add_workloads(context, incident, true);
  // A line from the log's backlog may be far older than the pods that run now.
  const bool happens_now = context.state.live.log_through || !context.settings.reads_log;
  if (happens_now) incident.takes_workloads_until = context.now.uptime + kLateNews;
}

std::optional<double> leftover_memory(const State& state, const Slot& slot, const Readings& readings) {
  const bool lasting = state.live.allocations_complete && slot.live.unheld_with_memory == kInARow;
  return lasting ? readings.number(Field::kMemoryUsed) : std::nullopt;
}

}  // namespace gpuwitness::health
