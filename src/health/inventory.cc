#include "health/inventory.h"

#include <algorithm>

#include "health/closing.h"
#include "health/escalation.h"

namespace gpuwitness::health {
namespace {

// A retired address reports 0 for this long, so that its alert resolves.
constexpr Duration kRetirement = 24h;

bool driver_spoke(const GpuSnapshot& gpu) {
  return gpu.answer == Answer::kAnswered || gpu.answer == Answer::kNeedsReset;
}

const GpuSnapshot* gpu_at(const Snapshot& snapshot, const std::optional<Pci>& pci) {
  const auto found = std::ranges::find_if(snapshot.gpus, [&](const GpuSnapshot& gpu) { return gpu.pci == pci; });
  return found == snapshot.gpus.end() ? nullptr : &*found;
}

const GpuSnapshot* card_named(const Snapshot& snapshot, const std::string& uuid) {
  const auto found = std::ranges::find(snapshot.gpus, uuid, &GpuSnapshot::uuid);
  return uuid.empty() || found == snapshot.gpus.end() ? nullptr : &*found;
}

void read_bus(State& state, const Snapshot& snapshot) {
  state.live.has_bus = snapshot.bus.has_value();
  state.live.gpus_on_bus = 0;
  state.live.switches.clear();
  for (Slot& slot : state.slots) slot.live.on_bus = slot.live.all_ones = false;
  if (!snapshot.bus) return;
  for (const BusDevice& device : *snapshot.bus) {
    if (device.is_switch) {
      if (!device.all_ones) state.live.switches.push_back(device.pci);
      continue;
    }
    Slot& slot = slot_at(state, device.pci);
    slot.log_only = false;
    slot.seen_on_bus = slot.this_boot.seen = slot.live.on_bus = true;
    slot.live.all_ones = device.all_ones;
    slot.passed_through = device.passed_through();
    if (!slot.retired) ++state.live.gpus_on_bus;
  }
}

// Incidents go with their card, and end when another has taken its place.
void follow_cards(Context& context, const Snapshot& snapshot) {
  close_incidents(context, [&](OpenIncident& incident) -> std::optional<ClosedBy> {
    if (!incident.pci || incident.kind == Kind::kSxid || incident.kind == Kind::kInfiniband) return std::nullopt;
    const GpuSnapshot* here = gpu_at(snapshot, incident.pci);
    if (here != nullptr && here->uuid.empty()) here = nullptr;
    // A line from this boot is about the card that is there now, whichever one the ledger remembered.
    const bool guessed =
        incident.closing != Closing::kCondition && incident.boot == context.state.boot && !incident.card_confirmed;
    if (here != nullptr && (guessed || incident.uuid.empty() || incident.uuid == here->uuid)) {
      incident.uuid = here->uuid;
      incident.index = here->index;
      incident.card_confirmed = true;
      if (guessed) choose_action(context, incident);
      return std::nullopt;
    }
    if (const GpuSnapshot* moved = guessed ? nullptr : card_named(snapshot, incident.uuid)) {
      incident.pci = moved->pci;
      incident.index = moved->index;
      return std::nullopt;
    }
    if (here == nullptr || incident.drill) return std::nullopt;
    note_repair(incident, ClosedBy::kReplaced, snapshot.started);
    const bool at_once = incident.closing != Closing::kFatal && here->answer == Answer::kAnswered;
    return at_once ? std::optional(ClosedBy::kReplaced) : std::nullopt;
  });
}

void place_cards(Context& context, const Snapshot& snapshot) {
  State& state = context.state;
  for (Slot& slot : state.slots) {
    const GpuSnapshot* here = gpu_at(snapshot, slot.pci);
    if (here != nullptr && !here->uuid.empty()) continue;
    if (const GpuSnapshot* moved = card_named(snapshot, slot.uuid)) {
      const bool only_renumbered = !slot.this_boot.seen && slot_at(state, moved->pci).uuid.empty();
      if (only_renumbered && !slot.retired && !has_incident(state, slot)) slot.retired = context.now.wall;
      slot.uuid.clear();
      slot.serial.clear();
    }
  }
  for (const GpuSnapshot& gpu : snapshot.gpus) {
    Slot& slot = slot_at(state, gpu.pci);
    if (gpu.index) slot.index = gpu.index;
    if (gpu.uuid.empty()) continue;
    if (gpu.uuid != slot.uuid) {
      slot.this_boot = {.seen = true};
      slot.serial.clear();
    }
    slot.uuid = gpu.uuid;
    slot.this_boot.card_confirmed = true;
    if (!gpu.model.empty()) slot.model = gpu.model;
    if (!gpu.serial.empty()) slot.serial = gpu.serial;
  }
}

// Only a change from a demand to none is evidence of a reset: a hung GPU can say "None" too.
void watch_demand(Context& context, Slot& slot, const GpuSnapshot& gpu, Duration started) {
  const Reading& reading = gpu.readings[Field::kRecoveryAction];
  const auto action = reading.get<std::string>();
  const bool demanded = gpu.answer == Answer::kNeedsReset || (action && *action != "None");
  if (!demanded && reading.state == Reading::State::kUnavailable) return;
  slot.this_boot.recovery_demanded = demanded;
  for (OpenIncident& incident : context.state.open) {
    if (!is_about(incident, slot)) continue;
    if (!demanded && incident.demand_observed) note_repair(incident, ClosedBy::kReset, started);
    incident.demand_observed = demanded;
  }
}

void hear_answers(Context& context, const Snapshot& snapshot) {
  State& state = context.state;
  state.live.driver_answers = std::ranges::any_of(snapshot.gpus, driver_spoke);
  state.live.driver_problem = snapshot.problem;
  for (Slot& slot : state.slots) {
    const GpuSnapshot* gpu = gpu_at(snapshot, slot.pci);
    const bool spoke = gpu != nullptr && driver_spoke(*gpu);
    const bool off_bus = slot.live.all_ones || (state.live.has_bus && slot.seen_on_bus && !slot.live.on_bus);
    const bool presence_is_enough = slot.passed_through || !context.settings.probes_hardware;
    const bool answers = !off_bus && (spoke || (presence_is_enough && slot.live.on_bus));
    slot.live.answered_at = answers ? std::optional(snapshot.started) : std::nullopt;
    if (spoke) watch_demand(context, slot, *gpu, snapshot.started);
    if (spoke) slot.live.readings = gpu->readings;
    if (answers) {
      slot.this_boot.answered = true;
      slot.retired.reset();
    }
    const bool left_out = state.live.driver_answers && (gpu == nullptr || gpu->answer == Answer::kLost);
    slot.live.left_out = left_out && !answers ? slot.live.left_out + 1 : 0;
  }
}

}  // namespace

void update_inventory(Context& context, const Snapshot& snapshot) {
  State& state = context.state;
  state.live.observed_at = context.now.uptime;
  read_bus(state, snapshot);
  for (const GpuSnapshot& gpu : snapshot.gpus) {
    Slot& slot = slot_at(state, gpu.pci);
    slot.log_only = false;
    slot.this_boot.seen = true;
    if (!gpu.uuid.empty()) correct_past_faults(state, slot, gpu.uuid);
  }
  follow_cards(context, snapshot);
  place_cards(context, snapshot);
  hear_answers(context, snapshot);
}

void retire_addresses(Context& context) {
  State& state = context.state;
  const auto answering = static_cast<size_t>(
      std::ranges::count_if(state.slots, [](const Slot& slot) { return slot.live.answered_at.has_value(); }));
  const bool no_fewer = answering > 0 && answering >= state.gpus_before_boot && log_is_current(context);
  const bool has_inventory = state.live.has_bus || state.live.driver_answers;
  for (Slot& slot : state.slots) {
    const bool vanished = no_fewer && state.gpus_before_boot > 0 && !slot.this_boot.seen;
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
    return slot.retired && state.live.observed_at && !slot.live.on_bus &&
           context.now.wall - *slot.retired >= kRetirement;
  });
}

}  // namespace gpuwitness::health
