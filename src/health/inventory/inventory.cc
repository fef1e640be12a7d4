#include "health/inventory/inventory.h"

#include <algorithm>

#include "health/events/escalation.h"
#include "health/events/repair.h"
#include "health/incidents.h"
#include "health/inventory/bus.h"
#include "health/inventory/numbering.h"

namespace gpuwitness::health {
namespace {

using AddressesByUuid = std::map<std::string, Pci>;

// Null if the driver names no such device.
const GpuSnapshot* device_with(const Snapshot& snapshot, const std::string& uuid) {
  const auto found = std::ranges::find(snapshot.gpus, uuid, &GpuSnapshot::uuid);
  return uuid.empty() || found == snapshot.gpus.end() ? nullptr : &*found;
}

// Null if the driver gives no UUID for that address.
const GpuSnapshot* device_at(const Snapshot& snapshot, const std::optional<Pci>& pci) {
  const GpuSnapshot* gpu = snapshot.gpu_at(pci);
  return gpu != nullptr && !gpu->uuid.empty() ? gpu : nullptr;
}

// When a device vanishes at a boot, the devices after it can each move up by one address. Its own address then has a
// healthy device, and the last address is empty. This gives each vanished device such an empty address, so that it is
// reported as missing there.
AddressesByUuid place_vanished_devices(const State& state, const Snapshot& snapshot) {
  std::vector<Pci> empty_addresses;
  std::vector<std::string> vanished;
  for (const Slot& slot : state.slots) {
    if (slot.uuid.empty() || slot.is_retired()) continue;
    const GpuSnapshot* occupant = device_at(snapshot, slot.pci);
    const bool its_device_exists = device_with(snapshot, slot.uuid) != nullptr;
    const bool has_known_occupant =
        occupant != nullptr && std::ranges::count(state.slots, occupant->uuid, &Slot::uuid) > 0;
    if (its_device_exists && occupant == nullptr) empty_addresses.push_back(slot.pci);
    if (!its_device_exists && has_known_occupant) vanished.push_back(slot.uuid);
  }
  AddressesByUuid places;
  for (size_t i = 0; i < std::min(vanished.size(), empty_addresses.size()); ++i)
    places[vanished[i]] = empty_addresses[i];
  return places;
}

// Moves an incident to where its device is now. Gives kReplaced if it closes, as another device has taken its place.
std::optional<ClosedBy> follow_device(Context& context, OpenIncident& incident, const Snapshot& snapshot,
                                      const AddressesByUuid& vanished) {
  const GpuSnapshot* occupant = device_at(snapshot, incident.pci);
  // A kernel line of this boot is about the device that is there now, whichever one the ledger remembered.
  const bool uuid_is_a_guess = incident.closing != Closing::kCondition && incident.boot == context.state.boot &&
                               incident.identity == Identity::kAssumed;

  if (occupant != nullptr && (uuid_is_a_guess || incident.uuid.empty() || incident.uuid == occupant->uuid)) {
    incident.uuid = occupant->uuid;
    incident.identity = Identity::kConfirmed;
    if (uuid_is_a_guess) choose_action(context, incident);  // this device may have another past
    return std::nullopt;
  }
  if (const GpuSnapshot* moved = device_with(snapshot, incident.uuid); moved != nullptr && !uuid_is_a_guess) {
    incident.pci = moved->pci;
    return std::nullopt;
  }
  if (const auto place = vanished.find(incident.uuid); place != vanished.end()) {
    incident.pci = place->second;
    return std::nullopt;
  }
  if (occupant == nullptr || incident.drill) return std::nullopt;

  // Another device is in its place.
  if (incident.closing == Closing::kFatal) {
    // As after a reboot, it closes only once the GPU has answered and the kernel log has been read to its end.
    note_repair(context, incident, ClosedBy::kReplaced, snapshot.started);
    return std::nullopt;
  }
  return occupant->probe_status == ProbeStatus::kAnswered ? std::optional(ClosedBy::kReplaced) : std::nullopt;
}

// Empties each slot whose device is at another address now, unless the driver names a new one for it.
void vacate_slots(Context& context, const Snapshot& snapshot) {
  State& state = context.state;
  for (Slot& slot : state.slots) {
    const GpuSnapshot* moved = device_with(snapshot, slot.uuid);
    if (moved == nullptr || device_at(snapshot, slot.pci) != nullptr) continue;
    // If the device has not taken another's place, the bus was only numbered anew. A kernel line may have named it at
    // its new address already.
    const Slot* destination = find_slot(state, moved->pci);
    const bool took_anothers_place =
        destination != nullptr && !destination->uuid.empty() && destination->uuid != slot.uuid;
    const bool is_renumbered = !slot.was_seen_this_boot() && !took_anothers_place;
    if (is_renumbered && !slot.is_retired() && !has_incident(state, slot)) slot.retire(context.now.wall);
    slot.uuid.clear();
    slot.serial.clear();
    slot.layout = {};
    slot.this_boot.workloads.clear();
  }
}

// Keeps what is known about the address. What was learnt about the old device says nothing about a new one.
Slot without_device(const Slot& slot) {
  return {.pci = slot.pci,
          .index = slot.index,
          .occupancy = slot.occupancy,
          .retired_at = slot.retired_at,
          .seen_on_bus = slot.seen_on_bus,
          .passed_through = slot.passed_through,
          .bridges = slot.bridges,
          .this_boot = {.contact = Contact::kSeen},
          .live = {.bus = slot.live.bus, .exempt = slot.live.exempt}};
}

void place_device(Slot& slot, const GpuSnapshot& gpu) {
  if (gpu.uuid != slot.uuid) slot = without_device(slot);
  slot.uuid = gpu.uuid;
  slot.this_boot.identity = Identity::kConfirmed;
  slot.layout.learn(gpu.layout);
  if (!gpu.model.empty()) slot.model = gpu.model;
  if (!gpu.serial.empty()) slot.serial = gpu.serial;
}

void add_listed_gpus(State& state, const Snapshot& snapshot) {
  for (const GpuSnapshot& gpu : snapshot.gpus) {
    if (is_ignored(state, snapshot, gpu)) continue;
    Slot& slot = find_or_add_slot(state, gpu.pci);
    slot.discovery = Discovery::kHardware;
    slot.mark_seen();
    if (slot.model.empty()) slot.model = gpu.model;
    if (!gpu.uuid.empty()) correct_past_faults(state, slot, gpu.uuid);
  }
}

}  // namespace

void update_inventory(Context& context, const Snapshot& snapshot) {
  State& state = context.state;
  read_bus(state, snapshot);
  add_listed_gpus(state, snapshot);

  // Incidents move first, while the slots still say where each device was.
  const AddressesByUuid vanished = place_vanished_devices(state, snapshot);
  close_incidents(context, [&](OpenIncident& incident) {
    const bool may_have_device = incident.pci && can_be_about_gpu(incident.kind);
    return may_have_device ? follow_device(context, incident, snapshot, vanished) : std::nullopt;
  });
  vacate_slots(context, snapshot);
  for (const GpuSnapshot& gpu : snapshot.gpus) {
    if (Slot* slot = find_slot(state, gpu.pci); slot != nullptr && !gpu.uuid.empty()) place_device(*slot, gpu);
  }
  for (const auto& [uuid, pci] : vanished) find_slot(state, pci)->uuid = uuid;

  number_gpus(state, snapshot);
  for (OpenIncident& incident : state.open) {
    if (const Slot* slot = gpu_of(state, incident); slot != nullptr && slot->index) incident.index = slot->index;
  }
}

}  // namespace gpuwitness::health
