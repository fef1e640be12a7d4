#include "health/inventory/numbering.h"

#include <set>

namespace gpuwitness::health {
namespace {

// The slots that nvidia-smi would count if all were well.
bool is_countable(const Slot& slot) { return slot.is_checked() && !slot.passed_through && !slot.live.exempt; }

std::optional<int> index_in(const Snapshot& snapshot, const Slot& slot) {
  const GpuSnapshot* gpu = snapshot.gpu_at(slot.pci);
  return gpu != nullptr ? gpu->index : std::nullopt;
}

// A GPU that nvidia-smi does not list keeps its last number there, until another GPU gets that number.
void update_nvidia_smi_index(Slot& slot, const Snapshot& snapshot) {
  const std::optional<int> listed = index_in(snapshot, slot);
  std::optional<int>& known = slot.this_boot.nvidia_smi_index;
  const bool has_passed_on = std::ranges::count(snapshot.gpus, known, &GpuSnapshot::index) > 0;
  if (listed || has_passed_on) known = listed;
}

// Whether nvidia-smi lists every GPU of this boot, and they are no fewer than in the last.
bool lists_all(const State& state, const Snapshot& snapshot) {
  size_t listed = 0;
  for (const Slot& slot : state.slots) {
    if (!slot.is_checked() || !slot.was_seen_this_boot()) continue;
    if (is_countable(slot) && !index_in(snapshot, slot)) return false;
    ++listed;
  }
  return listed >= state.gpus_before_boot;
}

// In order of address, which is the order that nvidia-smi counts in. So a GPU that it lacks keeps its place.
void number_all_by_address(State& state, const Snapshot& snapshot) {
  int next = 0;
  for (Slot& slot : state.slots) {
    slot.index.reset();
    if (!is_countable(slot)) continue;
    // Without sysfs, a GPU that is lacking shows only as a gap in nvidia-smi's numbers.
    slot.index = std::max(next, index_in(snapshot, slot).value_or(0));
    next = *slot.index + 1;
  }
}

// Gives each GPU that has no number the lowest that is free.
void number_newcomers(State& state, std::set<int> used) {
  int next = 0;
  for (Slot& slot : state.slots) {
    if (slot.index || !is_countable(slot)) continue;
    while (used.contains(next)) ++next;
    slot.index = next;
    used.insert(next);
  }
}

}  // namespace

void number_gpus(State& state, const Snapshot& snapshot) {
  if (!snapshot.responded()) return;
  std::set<int> used;
  size_t numbered = 0;
  for (Slot& slot : state.slots) {
    update_nvidia_smi_index(slot, snapshot);
    if (!slot.is_checked() || !slot.index) continue;
    used.insert(*slot.index);
    ++numbered;
  }
  const bool has_duplicates = used.size() < numbered;
  const bool has_newcomer =
      std::ranges::any_of(state.slots, [](const Slot& slot) { return is_countable(slot) && !slot.index; });
  if (!has_newcomer && !has_duplicates) return;

  if (lists_all(state, snapshot)) {
    // Devices were added or the bus was laid out anew, and nothing is lacking. So nvidia-smi's numbers hold.
    for (Slot& slot : state.slots) slot.index = index_in(snapshot, slot);
  } else if (used.empty() || has_duplicates) {
    number_all_by_address(state, snapshot);
  } else {
    number_newcomers(state, std::move(used));
  }
}

}  // namespace gpuwitness::health
