#include "health/events/closing.h"

#include <algorithm>

#include "health/events/repair.h"
#include "health/incidents.h"

namespace gpuwitness::health {
namespace {

constexpr Duration kQuietTime = 24h;

// Whether the device of a fatal incident has answered since what may have repaired it.
bool answers_after_repair(const Context& context, const OpenIncident& incident) {
  const State& state = context.state;
  if (!state.live.observed_at) return false;
  if (cannot_observe_gpus(state, context.settings)) return true;
  const auto answers = [&](const Slot& slot) {
    return slot.live.answered_at && *slot.live.answered_at >= incident.repair.at;
  };
  if (const Slot* slot = gpu_of(state, incident)) return answers(*slot) && !slot->this_boot.recovery_demanded;

  // The incident is about no single GPU. At least one must answer.
  if (std::ranges::none_of(state.slots, answers)) return false;
  if (demands_node_reboot(incident)) return true;
  if (incident.kind == Kind::kSxid) {
    const bool has_sysfs = std::ranges::any_of(state.slots, &Slot::seen_on_bus);
    return !has_sysfs || std::ranges::count(state.live.switches, incident.pci) > 0;
  }
  if (incident.pci) return false;  // it is about a device that cannot be asked
  // Its line named no device, so it could be about any GPU.
  return std::ranges::all_of(state.slots, [&](const Slot& slot) { return slot.is_retired() || answers(slot); });
}

bool has_passed_repair(const Context& context, const OpenIncident& incident) {
  return incident.may_be_repaired() && log_is_current(context) && answers_after_repair(context, incident);
}

// A device that is due for inspection answers after a reboot too. Only another device in its slot is a repair.
bool is_enough_of_a_repair(const OpenIncident& incident) {
  const bool needs_inspection = incident.action == Action::kInspectHardware && !ends_with_an_answer(incident);
  return !needs_inspection || incident.repair.by == ClosedBy::kReplaced;
}

// For an incident that ends with an answer: whether nvidia-smi has given that answer since its latest line.
bool answers_after_last_line(const Context& context, const OpenIncident& incident) {
  const State& state = context.state;
  if (!context.settings.probes_hardware || !log_is_current(context)) return false;
  const auto answers = [&](const Slot& slot) {
    return !slot.passed_through && slot.live.answered_at && *slot.live.answered_at > incident.quiet_since;
  };
  if (incident.kind == Kind::kDriverMismatch) return std::ranges::any_of(state.slots, answers);
  if (const Slot* slot = gpu_of(state, incident)) return answers(*slot);
  // The line named no GPU. Only sysfs can show one that never started, so all that it lists must answer.
  const auto is_well = [&](const Slot& slot) { return slot.is_retired() || slot.passed_through || answers(slot); };
  return state.live.gpus_on_bus > 0 && std::ranges::any_of(state.slots, answers) &&
         std::ranges::all_of(state.slots, is_well);
}

bool has_been_quiet(const State& state, const OpenIncident& incident) {
  return state.live.log_through && *state.live.log_through - incident.quiet_since >= kQuietTime;
}

bool has_expired(const Context& context, const OpenIncident& incident) {
  const std::optional<Duration>& expire_after = context.settings.expire_after;
  const bool log_read = context.state.live.log_through || !context.settings.reads_log;
  return expire_after && log_read && context.now.wall - incident.last_seen >= *expire_after;
}

// Nothing if the incident stays open.
std::optional<ClosedBy> evidence_to_close(const Context& context, const OpenIncident& incident) {
  switch (incident.closing) {
    case Closing::kCondition:
      return std::nullopt;  // its check decides
    case Closing::kDrill:
      if (context.now.uptime < incident.drill_ends) return std::nullopt;
      return ClosedBy::kDrillEnded;
    case Closing::kWarning:
      if (has_been_quiet(context.state, incident)) return ClosedBy::kQuiet;
      break;
    case Closing::kFatal:
      if (has_passed_repair(context, incident)) return incident.repair.by;
      break;
  }
  if (ends_with_an_answer(incident) && answers_after_last_line(context, incident)) return ClosedBy::kObserved;
  if (has_expired(context, incident)) return ClosedBy::kExpired;
  return std::nullopt;
}

}  // namespace

bool ends_with_an_answer(const OpenIncident& incident) {
  // On a Jetson, tegrastats answers without the GPU.
  if (incident.drill || incident.symptom == Symptom::kJetsonPowerOn) return false;
  return incident.kind == Kind::kInitFailed || incident.kind == Kind::kDriverMismatch;
}

void restart_quiet_time(Context& context) {
  for (OpenIncident& incident : context.state.open) incident.quiet_since = context.now.uptime;
}

void close_on_evidence(Context& context) {
  for (OpenIncident& incident : context.state.open) {
    if (has_passed_repair(context, incident) && !is_enough_of_a_repair(incident)) cancel_repair(incident);
  }
  close_incidents(context, [&](const OpenIncident& incident) { return evidence_to_close(context, incident); });
}

}  // namespace gpuwitness::health
