#include "health/inventory/numbering.h"

#include <set>

namespace gpuwitness::health {
namespace {

// The slots that nvidia-smi would count if all were well.
bool is_countable(const Slot& slot) {
  return !slot.retired && !slot.log_only && !slot.passed_through && !slot.live.exempt;
}

std::optional<int> index_in(const Snapshot& snapshot, const Slot& slot) {
  const GpuSnapshot* gpu = snapshot.gpu_at(slot.pci);
  return gpu != nullptr ? gpu->index : std::nullopt;
}

// Whether nvidia-smi lists every GPU of this boot, and they are no fewer than in the last.
bool lists_all(const State& state, const Snapshot& snapshot) {
  size_t listed = 0;
  for (const Slot& slot : state.slots) {
    if (slot.retired || slot.log_only || !slot.this_boot.seen) continue;
    if (is_countable(slot) && !index_in(snapshot, slot)) return false;
    ++listed;
  }
  return listed >= state.gpus_before_boot;
}

}  // namespace

void number_gpus(State& state, const Snapshot& snapshot) {
  if (!snapshot.responded()) return;
  std::set<int> taken;
  bool has_duplicates = false;
  bool has_newcomer = false;
  for (Slot& slot : state.slots) {
    const auto now = index_in(snapshot, slot);
    const bool passed_on = std::ranges::count(snapshot.gpus, slot.this_boot.nvidia_smi_index, &GpuSnapshot::index) > 0;
    if (now || passed_on) slot.this_boot.nvidia_smi_index = now;
    if (slot.retired || slot.log_only) continue;
    has_newcomer = has_newcomer || (!slot.index && is_countable(slot));
    if (!slot.index) continue;
    has_duplicates = has_duplicates || taken.contains(*slot.index);
    taken.insert(*slot.index);
  }
  if (!has_newcomer && !has_duplicates) return;

  // Cards were added or the bus was laid out anew, and nothing is lacking: nvidia-smi's numbers hold.
  if (lists_all(state, snapshot)) {
    for (Slot& slot : state.slots) slot.index = index_in(snapshot, slot);
    return;
  }
  // Some GPU is lacking. It keeps its place in the order of addresses, which is the order that nvidia-smi counts in.
  const bool starts_anew = taken.empty() || has_duplicates;
  if (starts_anew) taken.clear();
  int next = 0;
  for (Slot& slot : state.slots) {
    if (starts_anew) slot.index.reset();
    if (slot.index || !is_countable(slot)) continue;
    // Without sysfs, a GPU that is lacking shows only as a gap in nvidia-smi's numbers.
    if (starts_anew) next = std::max(next, index_in(snapshot, slot).value_or(0));
    while (taken.contains(next)) ++next;
    slot.index = next;
    taken.insert(next);
  }
}

}  // namespace gpuwitness::health
