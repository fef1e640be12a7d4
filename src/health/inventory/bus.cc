#include "health/inventory/bus.h"

#include <algorithm>

namespace gpuwitness::health {
namespace {

// Whether nvidia-smi is not expected to list the device.
bool is_exempt(const State& state, const BusDevice& device) {
  if (device.exemption != BusDevice::Exemption::kDisplayCard) return device.exemption != BusDevice::Exemption::kNone;
  // A device that has given readings here is no mere display card, whatever holds it now.
  const Slot* slot = find_slot(state, device.pci);
  return slot == nullptr || !slot->gave_vitals;
}

// An exempt device stays listed if it has answered in this boot, or has an incident.
bool needs_slot(const State& state, const BusDevice& device) {
  if (!is_exempt(state, device)) return true;
  const Slot* slot = find_slot(state, device.pci);
  return slot != nullptr && (slot->has_answered_this_boot() || has_incident(state, *slot));
}

void forget_slot(State& state, const Pci& pci) {
  const size_t forgotten = std::erase_if(state.slots, [&](const Slot& slot) { return slot.pci == pci; });
  state.gpus_before_boot -= std::min(forgotten, state.gpus_before_boot);
}

void note_gpu_on_bus(State& state, const BusDevice& device) {
  Slot& slot = find_or_add_slot(state, device.pci);
  slot.discovery = Discovery::kHardware;
  slot.seen_on_bus = true;
  slot.mark_seen();
  slot.bridges = device.bridges;
  slot.passed_through = device.passed_through();
  slot.live.bus = device.all_ones ? BusPresence::kAllOnes : BusPresence::kPresent;
  slot.live.exempt = is_exempt(state, device);
  if (!slot.is_retired()) ++state.live.gpus_on_bus;
}

}  // namespace

void read_bus(State& state, const Snapshot& snapshot) {
  // A sysfs without any of the GPUs for which the driver answers is a wrong mount, and no dead node.
  const bool is_implausible =
      snapshot.bus && snapshot.bus->empty() && std::ranges::count_if(snapshot.gpus, &GpuSnapshot::responded) > 1;
  state.live.has_bus = snapshot.bus && !is_implausible;
  state.live.gpus_on_bus = 0;
  state.live.switches.clear();
  for (Slot& slot : state.slots) {
    slot.live.bus = BusPresence::kAbsent;
    slot.live.exempt = false;
  }
  if (!snapshot.bus) return;
  for (const BusDevice& device : *snapshot.bus) {
    if (device.is_switch) {
      if (!device.all_ones) state.live.switches.push_back(device.pci);
    } else if (needs_slot(state, device)) {
      note_gpu_on_bus(state, device);
    } else {
      forget_slot(state, device.pci);
    }
  }
}

bool is_ignored(const State& state, const Snapshot& snapshot, const GpuSnapshot& gpu) {
  const bool is_on_bus = snapshot.bus && std::ranges::count(*snapshot.bus, gpu.pci, &BusDevice::pci) > 0;
  return is_on_bus && find_slot(state, gpu.pci) == nullptr;
}

}  // namespace gpuwitness::health
