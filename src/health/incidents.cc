#include "health/incidents.h"

#include "base/text.h"
#include "catalog/wording.h"
#include "health/events/clears_when.h"
#include "health/events/fabric.h"
#include "health/gpu_checks/wear.h"
#include "health/inventory/workloads.h"
#include "health/load_tests.h"

namespace gpuwitness::health {
namespace {

constexpr size_t kMaxProcesses = 16;
constexpr size_t kMaxSettledLines = 1024;

void remember_last_line(State& state, const OpenIncident& incident) {
  const bool is_from_log = incident.closing == Closing::kFatal || incident.closing == Closing::kWarning;
  if (!is_from_log || incident.boot != state.boot || state.settled.size() >= kMaxSettledLines) return;
  state.settled[{incident.kind, incident.code, incident.pci}] = {incident.kernel_time_us, incident.last_seen};
}

// nvidia-smi's number for a GPU, where that is not ours. It changes when a GPU with a lower number disappears.
std::optional<int> differing_nvidia_smi_index(const Slot* slot) {
  if (slot == nullptr || !slot->live.answered_at || !slot->index) return std::nullopt;
  return slot->this_boot.nvidia_smi_index == slot->index ? std::nullopt : slot->this_boot.nvidia_smi_index;
}

}  // namespace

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
    incident.identity = slot->this_boot.identity;
    incident.processes = slot->live.processes;
    keep_last(incident.processes, kMaxProcesses);
  }
  return incident;
}

uint64_t new_seed(const Context& context) {
  return stable_hash(fmt::format("{}/{}", format_time(context.now.wall), context.state.incidents_opened));
}

void set_reason(OpenIncident& incident, catalog::Reason reason) {
  incident.reason = reason.name();
  catalog::word_in_english(incident);
}

void apply_reach(const Context& context, OpenIncident& incident) {
  const catalog::Override* site = catalog::find_override(incident.kind, incident.reason, context.settings.policy);
  const bool names_its_gpus = gpu_of(context.state, incident) != nullptr || !incident.cuts_off.empty() ||
                              info_of(incident.kind).addressee == Addressee::kSwitch;
  incident.stops_node = site != nullptr && site->event_class == EventClass::kFatal &&
                        incident.severity == Health::kUnhealthy && !names_its_gpus;
}

void announce(Context& context, OpenIncident& incident) {
  attach_workloads(context, incident);
  count_failure(context, incident);
  context.changes.opened.push_back(published(incident, context.state, context.settings));
  explain_decision(context, [&] {
    return fmt::format("{} opens as {}, for the reason {}: {}", title_on_subject(incident), name(incident.severity),
                       incident.reason, incident.evidence);
  });
}

void close_incidents(Context& context, const std::function<std::optional<ClosedBy>(OpenIncident&)>& closed_by) {
  for (OpenIncident& incident : context.state.open) {
    incident.closed_by = closed_by(incident);
    if (!incident.closed_by) continue;
    incident.closed = std::max(context.now.wall, incident.opened);
    remember_last_line(context.state, incident);
    context.changes.closed.push_back(published(incident, context.state, context.settings));
    note_untested(context, incident, context.changes.closed.back().affected_gpus);
    explain_decision(context, [&] {
      return fmt::format("{} closes: {}", title_on_subject(incident),
                         catalog::describe_closing(*incident.closed_by, catalog::Language()));
    });
  }
  std::erase_if(context.state.open, [](const Incident& incident) { return incident.closed.has_value(); });
}

void close_incidents(Context& context, ClosedBy closed_by, const std::function<bool(const OpenIncident&)>& matches) {
  close_incidents(context,
                  [&](OpenIncident& incident) { return matches(incident) ? std::optional(closed_by) : std::nullopt; });
}

Incident published(const OpenIncident& incident, const State& state, const Settings& settings) {
  Incident shown = static_cast<const Incident&>(incident);
  const Slot* gpu = gpu_of(state, incident);

  if (!incident.is_acknowledged()) shown.ack.reset();
  shown.arguments[catalog::argument::kIncident] = incident.id;
  if (const auto number = differing_nvidia_smi_index(gpu))
    shown.arguments[catalog::argument::kNvidiaSmiIndex] = std::to_string(*number);
  if (incident.closing != Closing::kCondition) add_clears_when(shown.arguments, incident, state, settings);
  catalog::word_in_english(shown);

  const bool is_xid_of_all_gpus = incident.kind == Kind::kXid && !incident.pci;
  shown.scope = gpu != nullptr || is_xid_of_all_gpus ? Scope::kGpu : Scope::kNode;
  for (const Slot& slot : state.slots) {
    if (&slot == gpu || (!slot.is_retired() && cuts_off(state, incident, slot)))
      shown.affected_gpus.push_back(slot.pci);
  }
  const bool is_failed_switch =
      info_of(incident.kind).addressee == Addressee::kSwitch && incident.severity == Health::kUnhealthy;
  if (is_failed_switch) shown.cuts_off = shown.affected_gpus;
  return shown;
}

}  // namespace gpuwitness::health
