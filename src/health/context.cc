#include "health/context.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "health/events/closing.h"
#include "health/events/fabric.h"
#include "health/gpu_checks/wear.h"
#include "health/inventory/workloads.h"

namespace gpuwitness::health {
namespace {

constexpr size_t kProcessesKept = 16;
constexpr size_t kMaxSettled = 1024;

void note_settled(State& state, const OpenIncident& incident) {
  if (incident.boot != state.boot || state.settled.size() >= kMaxSettled) return;
  state.settled[{incident.kind, incident.code, incident.pci}] = {incident.kernel_time_us, incident.last_seen};
}

}  // namespace

const Slot* find_slot(const State& state, const std::optional<Pci>& pci) {
  const auto found = std::ranges::find_if(state.slots, [&](const Slot& slot) { return slot.pci == pci; });
  return found == state.slots.end() ? nullptr : &*found;
}

Slot* find_slot(State& state, const std::optional<Pci>& pci) {
  return const_cast<Slot*>(find_slot(std::as_const(state), pci));
}

Slot& slot_at(State& state, const Pci& pci) {
  const auto place = std::ranges::lower_bound(state.slots, pci, {}, &Slot::pci);
  return place != state.slots.end() && place->pci == pci ? *place : *state.slots.insert(place, {.pci = pci});
}

bool is_about(const Incident& incident, const Slot& slot) {
  return incident.pci == slot.pci && incident.kind != Kind::kSxid && incident.kind != Kind::kInfiniband;
}

bool concerns(const State& state, const OpenIncident& incident, const Slot& slot) {
  return is_about(incident, slot) || cuts_off(state, incident, slot);
}

const Slot* gpu_of(const State& state, const Incident& incident) {
  const Slot* slot = find_slot(state, incident.pci);
  return slot != nullptr && is_about(incident, *slot) ? slot : nullptr;
}

bool has_incident(const State& state, const Slot& slot) {
  return std::ranges::any_of(state.open, [&](const Incident& incident) { return is_about(incident, slot); });
}

bool demands_node_reboot(const Incident& incident) {
  return !incident.pci && (incident.kind == Kind::kResetRequired || incident.kind == Kind::kInherited ||
                           (incident.kind == Kind::kXid && incident.code == kRecoveryXid));
}

bool has_nobody_to_ask(const State& state, const Settings& settings) {
  // A sysfs that has shown a GPU is only unreadable for now.
  return !settings.probes_hardware && state.live.observed_at && !state.live.has_bus &&
         std::ranges::none_of(state.slots, &Slot::seen_on_bus);
}

bool log_is_current(const Context& context) {
  const State::Live& live = context.state.live;
  return !context.settings.reads_log || (live.log_through && live.log_through >= live.observed_at);
}

OpenIncident& open_incident(Context& context, const EventKey& key, uint64_t seed, Time opened) {
  OpenIncident& incident = context.state.open.emplace_back();
  ++context.state.incidents_opened;
  const uint64_t hash = stable_hash(fmt::format("{}/{}", seed, title(key.kind, key.code)));
  incident.id = fmt::format("{:012x}", (hash ^ hash >> 32) & 0xffffffffffff);
  incident.kind = key.kind;
  incident.code = key.code;
  incident.pci = key.pci;
  incident.opened = incident.last_seen = opened;
  incident.boot = context.state.boot;
  incident.replay = context.settings.replay;
  if (const Slot* slot = gpu_of(context.state, incident)) {
    incident.index = slot->index;
    incident.uuid = slot->uuid;
    incident.processes = slot->live.processes;
    keep_last(incident.processes, kProcessesKept);
    incident.card_confirmed = slot->this_boot.card_confirmed;
  }
  return incident;
}

Incident published(const OpenIncident& incident, const State& state, const Settings& settings) {
  Incident out = static_cast<const Incident&>(incident);
  if (incident.closing != Closing::kCondition) out.closes_when = closes_when(incident, state, settings);
  if (out.remedy.ends_with("gpuwitness set-healthy.")) {
    out.remedy.pop_back();
    out.remedy += " --incident " + incident.id;
  } else if (catalog::needs_operator_to_close(incident)) {
    out.remedy += " If the incident stays open after that: gpuwitness set-healthy --incident " + incident.id;
  }
  if (const Slot* slot = gpu_of(state, incident); slot != nullptr && slot->live.answered_at) {
    const std::string note = renumbering_note(slot->index, slot->this_boot.nvidia_smi_index, slot->pci);
    if (!note.empty()) out.remedy = note + " " + out.remedy;
  }
  if ((incident.kind == Kind::kSxid || incident.kind == Kind::kNvswitch) && incident.severity == Health::kUnhealthy) {
    for (const Slot& slot : state.slots) {
      if (!slot.retired && cuts_off(state, incident, slot)) out.cuts_off.push_back(slot.pci);
    }
  }
  const bool is_nodes_xid = incident.kind == Kind::kXid && !incident.pci;
  out.scope = gpu_of(state, incident) != nullptr || is_nodes_xid ? Scope::kGpu : Scope::kNode;
  for (const Slot& slot : state.slots) {
    const bool is_affected = is_about(incident, slot) || (!slot.retired && cuts_off(state, incident, slot));
    if (is_affected) out.affected_gpus.push_back(slot.pci);
  }
  return out;
}

void announce(Context& context, OpenIncident& incident) {
  note_workloads(context, incident);
  note_failure(context, incident);
  context.changes.opened.push_back(published(incident, context.state, context.settings));
}

void close_incidents(Context& context, const std::function<std::optional<ClosedBy>(OpenIncident&)>& why) {
  for (OpenIncident& incident : context.state.open) {
    incident.closed_by = why(incident);
    if (!incident.closed_by) continue;
    incident.closed = std::max(context.now.wall, incident.opened);
    if (incident.closing != Closing::kCondition && !incident.drill) note_settled(context.state, incident);
    context.changes.closed.push_back(published(incident, context.state, context.settings));
  }
  std::erase_if(context.state.open, [](const Incident& incident) { return incident.closed.has_value(); });
}

}  // namespace gpuwitness::health
