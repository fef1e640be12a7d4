#include "health/context.h"

#include <algorithm>
#include <utility>

#include "health/events/fabric.h"

namespace gpuwitness::health {

const Slot* find_slot(const State& state, const std::optional<Pci>& pci) {
  const auto found = std::ranges::find_if(state.slots, [&](const Slot& slot) { return slot.pci == pci; });
  return found == state.slots.end() ? nullptr : &*found;
}

Slot* find_slot(State& state, const std::optional<Pci>& pci) {
  return const_cast<Slot*>(find_slot(std::as_const(state), pci));
}

Slot& find_or_add_slot(State& state, const Pci& pci) {
  const auto place = std::ranges::lower_bound(state.slots, pci, {}, &Slot::pci);
  if (place != state.slots.end() && place->pci == pci) return *place;
  return *state.slots.insert(place, {.pci = pci});
}

bool can_be_about_gpu(Kind kind) {
  const Addressee addressee = info_of(kind).addressee;
  return addressee != Addressee::kSwitch && addressee != Addressee::kAdapter;
}

bool is_about(const Incident& incident, const Slot& slot) {
  return incident.pci == slot.pci && can_be_about_gpu(incident.kind);
}

bool affects(const State& state, const OpenIncident& incident, const Slot& slot) {
  return is_about(incident, slot) || cuts_off(state, incident, slot);
}

const Slot* gpu_of(const State& state, const Incident& incident) {
  return can_be_about_gpu(incident.kind) ? find_slot(state, incident.pci) : nullptr;
}

bool has_incident(const State& state, const Slot& slot) {
  return std::ranges::any_of(state.open, [&](const Incident& incident) { return is_about(incident, slot); });
}

bool demands_node_reboot(const Incident& incident) {
  const bool is_recovery_xid = incident.kind == Kind::kXid && incident.code == kRecoveryXid;
  return !incident.pci &&
         (is_recovery_xid || incident.kind == Kind::kResetRequired || incident.kind == Kind::kInherited);
}

bool cannot_observe_gpus(const State& state, const Settings& settings) {
  // A sysfs that has shown a GPU before is only unreadable for now.
  const bool has_no_sysfs =
      state.live.observed_at && !state.live.has_bus && std::ranges::none_of(state.slots, &Slot::seen_on_bus);
  return !settings.probes_hardware && has_no_sysfs;
}

bool log_is_current(const Context& context) {
  const State::Live& live = context.state.live;
  if (!context.settings.reads_log) return true;
  return live.log_through && (!live.observed_at || *live.log_through >= *live.observed_at);
}

}  // namespace gpuwitness::health
