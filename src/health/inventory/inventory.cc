#include "health/inventory/inventory.h"

#include <algorithm>

#include "health/events/closing.h"
#include "health/events/escalation.h"
#include "health/inventory/numbering.h"

namespace gpuwitness::health {
namespace {

// A retired address reports 0 for this long, so that its alert resolves.
constexpr Duration kRetirement = 24h;

const GpuSnapshot* card_named(const Snapshot& snapshot, const std::string& uuid) {
  const auto found = std::ranges::find(snapshot.gpus, uuid, &GpuSnapshot::uuid);
  return uuid.empty() || found == snapshot.gpus.end() ? nullptr : &*found;
}

// A card that has given readings here is no mere display card, whatever holds it now.
bool is_exempt(const State& state, const BusDevice& device) {
  const Slot* slot = find_slot(state, device.pci);
  const bool has_worked = slot != nullptr && slot->gave_vitals;
  if (device.exemption == BusDevice::Exemption::kDisplayCard) return !has_worked;
  return device.exemption != BusDevice::Exemption::kNone;
}

// Whether it is none of the agent's GPUs. One that has been in this boot, or has an incident, stays listed.
bool is_left_alone(const State& state, const BusDevice& device) {
  const Slot* slot = find_slot(state, device.pci);
  return is_exempt(state, device) && (slot == nullptr || (!slot->this_boot.answered && !has_incident(state, *slot)));
}

void forget_slot(State& state, const Pci& pci) {
  const size_t forgotten = std::erase_if(state.slots, [&](const Slot& slot) { return slot.pci == pci; });
  state.gpus_before_boot -= std::min(forgotten, state.gpus_before_boot);
}

// Whether the snapshot lists it only to say why it is none of the agent's.
bool is_only_mentioned(const State& state, const Snapshot& snapshot, const GpuSnapshot& gpu) {
  return snapshot.bus && find_slot(state, gpu.pci) == nullptr &&
         std::ranges::count(*snapshot.bus, gpu.pci, &BusDevice::pci) > 0;
}

void read_bus(State& state, const Snapshot& snapshot) {
  // A sysfs without any of the GPUs for which the driver answers is a wrong mount, not a dead node.
  const bool implausible =
      snapshot.bus && snapshot.bus->empty() && std::ranges::count_if(snapshot.gpus, &GpuSnapshot::responded) > 1;
  state.live.has_bus = snapshot.bus && !implausible;
  state.live.gpus_on_bus = 0;
  state.live.switches.clear();
  for (Slot& slot : state.slots) slot.live.on_bus = slot.live.all_ones = slot.live.exempt = false;
  if (!snapshot.bus) return;
  for (const BusDevice& device : *snapshot.bus) {
    if (device.is_switch) {
      if (!device.all_ones) state.live.switches.push_back(device.pci);
      continue;
    }
    if (is_left_alone(state, device)) {
      forget_slot(state, device.pci);
      continue;
    }
    Slot& slot = slot_at(state, device.pci);
    slot.log_only = false;
    slot.live.exempt = is_exempt(state, device);
    slot.bridges = device.bridges;
    slot.seen_on_bus = slot.this_boot.seen = slot.live.on_bus = true;
    slot.live.all_ones = device.all_ones;
    slot.passed_through = device.passed_through();
    if (!slot.retired) ++state.live.gpus_on_bus;
  }
}

// When a card vanishes and the others move up, its address passes to one of them and another is left empty.
// The vanished card, by its UUID, is then put down to that empty address.
std::map<std::string, Pci> displaced_cards(const State& state, const Snapshot& snapshot) {
  std::vector<Pci> vacated;
  std::vector<std::string> gone;
  for (const Slot& slot : state.slots) {
    if (slot.uuid.empty() || slot.retired) continue;
    const GpuSnapshot* here = snapshot.gpu_at(slot.pci);
    const bool occupied = here != nullptr && !here->uuid.empty();
    const bool found = card_named(snapshot, slot.uuid) != nullptr;
    if (found && !occupied) vacated.push_back(slot.pci);
    if (!found && occupied && std::ranges::count(state.slots, here->uuid, &Slot::uuid) > 0) gone.push_back(slot.uuid);
  }
  std::map<std::string, Pci> places;
  for (size_t i = 0; i < std::min(gone.size(), vacated.size()); ++i) places[gone[i]] = vacated[i];
  return places;
}

// Incidents go with their card, and end when another has taken its place.
void follow_cards(Context& context, const Snapshot& snapshot, const std::map<std::string, Pci>& displaced) {
  close_incidents(context, [&](OpenIncident& incident) -> std::optional<ClosedBy> {
    if (!incident.pci || incident.kind == Kind::kSxid || incident.kind == Kind::kInfiniband) return std::nullopt;
    const GpuSnapshot* here = snapshot.gpu_at(incident.pci);
    if (here != nullptr && here->uuid.empty()) here = nullptr;
    // A line from this boot is about the card that is there now, whichever one the ledger remembered.
    const bool guessed =
        incident.closing != Closing::kCondition && incident.boot == context.state.boot && !incident.card_confirmed;
    if (here != nullptr && (guessed || incident.uuid.empty() || incident.uuid == here->uuid)) {
      incident.uuid = here->uuid;
      incident.card_confirmed = true;
      if (guessed) choose_action(context, incident);
      return std::nullopt;
    }
    if (const GpuSnapshot* moved = guessed ? nullptr : card_named(snapshot, incident.uuid)) {
      incident.pci = moved->pci;
      return std::nullopt;
    }
    if (const auto place = displaced.find(incident.uuid); place != displaced.end()) {
      incident.pci = place->second;
      return std::nullopt;
    }
    if (here == nullptr || incident.drill) return std::nullopt;
    note_repair(incident, ClosedBy::kReplaced, snapshot.started);
    const bool at_once = incident.closing != Closing::kFatal && here->probe_status == ProbeStatus::kAnswered;
    return at_once ? std::optional(ClosedBy::kReplaced) : std::nullopt;
  });
}

void place_cards(Context& context, const Snapshot& snapshot) {
  State& state = context.state;
  for (Slot& slot : state.slots) {
    const GpuSnapshot* here = snapshot.gpu_at(slot.pci);
    if (here != nullptr && !here->uuid.empty()) continue;
    if (const GpuSnapshot* moved = card_named(snapshot, slot.uuid)) {
      const bool only_renumbered = !slot.this_boot.seen && slot_at(state, moved->pci).uuid.empty();
      if (only_renumbered && !slot.retired && !has_incident(state, slot)) slot.retired = context.now.wall;
      slot.uuid.clear();
      slot.serial.clear();
      slot.layout = {};
      slot.this_boot.workloads.clear();
    }
  }
  for (const GpuSnapshot& gpu : snapshot.gpus) {
    if (gpu.uuid.empty() || is_only_mentioned(state, snapshot, gpu)) continue;
    Slot& slot = slot_at(state, gpu.pci);
    if (gpu.uuid != slot.uuid) {
      // What was learnt of the old card says nothing of this one.
      slot = {.pci = slot.pci,
              .index = slot.index,
              .seen_on_bus = slot.seen_on_bus,
              .passed_through = slot.passed_through,
              .retired = slot.retired,
              .given_up = slot.given_up,
              .bridges = slot.bridges,
              .this_boot = {.seen = true},
              .live = {.on_bus = slot.live.on_bus, .all_ones = slot.live.all_ones, .exempt = slot.live.exempt}};
    }
    slot.uuid = gpu.uuid;
    slot.layout.learn(gpu.layout);
    slot.this_boot.card_confirmed = true;
    if (!gpu.model.empty()) slot.model = gpu.model;
    if (!gpu.serial.empty()) slot.serial = gpu.serial;
  }
}

}  // namespace

void update_inventory(Context& context, const Snapshot& snapshot) {
  State& state = context.state;
  read_bus(state, snapshot);
  for (const GpuSnapshot& gpu : snapshot.gpus) {
    if (is_only_mentioned(state, snapshot, gpu)) continue;
    Slot& slot = slot_at(state, gpu.pci);
    slot.log_only = false;
    slot.this_boot.seen = true;
    if (!gpu.uuid.empty()) correct_past_faults(state, slot, gpu.uuid);
  }
  const auto displaced = displaced_cards(state, snapshot);
  follow_cards(context, snapshot, displaced);
  place_cards(context, snapshot);
  for (const auto& [uuid, pci] : displaced) slot_at(state, pci).uuid = uuid;
  number_gpus(state, snapshot);
  for (OpenIncident& incident : state.open) {
    if (const Slot* slot = gpu_of(state, incident); slot != nullptr && slot->index) incident.index = slot->index;
  }
}

void retire_addresses(Context& context) {
  State& state = context.state;
  const auto answering = static_cast<size_t>(
      std::ranges::count_if(state.slots, [](const Slot& slot) { return slot.live.answered_at.has_value(); }));
  const auto gaps_filled = static_cast<size_t>(
      std::ranges::count_if(state.slots, [](const Slot& slot) { return slot.given_up && slot.live.answered_at; }));
  const bool no_fewer = answering > 0 && answering >= state.gpus_before_boot && log_is_current(context);
  const bool has_inventory = state.live.has_bus || state.live.driver_answers;
  for (Slot& slot : state.slots) {
    if (slot.retired && has_incident(state, slot)) slot.retired = context.now.wall;  // its day of zeros is yet to come
    // A gap that is filled is one GPU more, and must not pass for the new place of a card that is nowhere to be seen.
    const bool accounted_for = slot.uuid.empty() || answering - gaps_filled >= state.gpus_before_boot;
    const bool vanished = no_fewer && accounted_for && state.gpus_before_boot > 0 && !slot.this_boot.seen;
    const bool never_was = slot.log_only && has_inventory && !has_incident(state, slot);
    const auto is_drilled = [&](const Incident& incident) { return incident.drill && is_about(incident, slot); };
    if (slot.retired || (!vanished && !never_was) || std::ranges::any_of(state.open, is_drilled)) continue;
    close_incidents(context, [&](const OpenIncident& incident) {
      return is_about(incident, slot) ? std::optional(ClosedBy::kReplaced) : std::nullopt;
    });
    slot.retired = context.now.wall;
  }
  // One that is still on the bus stays, or it would come back as a new GPU that is missing.
  std::erase_if(state.slots, [&](const Slot& slot) {
    return slot.retired && state.live.observed_at && !slot.live.on_bus && !slot.given_up &&
           context.now.wall - *slot.retired >= kRetirement;
  });
}

}  // namespace gpuwitness::health
