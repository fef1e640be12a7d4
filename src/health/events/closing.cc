#include "health/events/closing.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::health {
namespace {

constexpr Duration kQuietTime = 24h;

// An answer proves that the GPU has started, and that the libraries fit the module. Not so on a Jetson, where
// tegrastats answers without the GPU.
bool ends_with_an_answer(const OpenIncident& incident) {
  if (incident.drill || incident.symptom == Symptom::kJetsonPowerOn) return false;
  return incident.kind == Kind::kInitFailed || incident.kind == Kind::kDriverMismatch;
}

// Whether the device of a fatal incident has answered since its repair.
bool device_answers(const Context& context, const OpenIncident& incident) {
  const State& state = context.state;
  if (!state.live.observed_at) return false;
  if (has_nobody_to_ask(state, context.settings)) return true;
  const auto answers = [&](const Slot& slot) { return slot.live.answered_at >= incident.repair_at; };
  if (const Slot* slot = gpu_of(state, incident)) return answers(*slot) && !slot->this_boot.recovery_demanded;
  if (!std::ranges::any_of(state.slots, answers)) return false;
  if (incident.kind == Kind::kSxid)
    return std::ranges::none_of(state.slots, &Slot::seen_on_bus) ||
           std::ranges::count(state.live.switches, incident.pci) > 0;
  if (demands_node_reboot(incident)) return true;
  // The line named no GPU, so it could be any: each must answer.
  return !incident.pci &&
         std::ranges::all_of(state.slots, [&](const Slot& slot) { return slot.retired || answers(slot); });
}

std::optional<ClosedBy> judge_fatal(const Context& context, OpenIncident& incident) {
  if (!incident.repair || !log_is_current(context) || !device_answers(context, incident)) return std::nullopt;
  const bool needs_another_card = incident.action == Action::kInspectHardware && !ends_with_an_answer(incident);
  if (!needs_another_card || incident.repair == ClosedBy::kReplaced) return incident.repair;
  incident.repair.reset();
  return std::nullopt;
}

// Whether nvidia-smi has answered since the latest line of an incident that ends with an answer.
bool has_answered_since(const Context& context, const OpenIncident& incident) {
  const State& state = context.state;
  if (!context.settings.probes_hardware || !log_is_current(context)) return false;
  const auto answers = [&](const Slot& slot) {
    return !slot.passed_through && slot.live.answered_at && *slot.live.answered_at > incident.quiet_since;
  };
  if (incident.kind == Kind::kDriverMismatch) return std::ranges::any_of(state.slots, answers);
  if (const Slot* slot = gpu_of(state, incident)) return answers(*slot);
  // The line named no GPU, and only sysfs shows one that never started.
  const auto is_well = [&](const Slot& slot) { return slot.retired || slot.passed_through || answers(slot); };
  return state.live.gpus_on_bus > 0 && std::ranges::any_of(state.slots, answers) &&
         std::ranges::all_of(state.slots, is_well);
}

std::optional<ClosedBy> evidence_for(const Context& context, OpenIncident& incident) {
  const auto& log_through = context.state.live.log_through;
  switch (incident.closing) {
    case Closing::kCondition:
      return std::nullopt;
    case Closing::kDrill:
      return context.now.uptime >= incident.drill_ends ? std::optional(ClosedBy::kDrillEnded) : std::nullopt;
    case Closing::kWarning:
      if (log_through && *log_through - incident.quiet_since >= kQuietTime) return ClosedBy::kQuiet;
      break;
    case Closing::kFatal:
      if (const auto repaired = judge_fatal(context, incident)) return repaired;
      break;
  }
  if (ends_with_an_answer(incident) && has_answered_since(context, incident)) return ClosedBy::kObserved;
  const auto& window = context.settings.expire_after;
  const bool log_read = log_through || !context.settings.reads_log;
  if (window && log_read && context.now.wall - incident.last_seen >= *window) return ClosedBy::kExpired;
  return std::nullopt;
}

std::string fatal_closes_when(const OpenIncident& incident, const State& state) {
  const bool about_gpu = gpu_of(state, incident) != nullptr;
  if (ends_with_an_answer(incident)) return about_gpu ? "this GPU answers" : "every GPU answers";
  if (incident.action == Action::kInspectHardware) {
    return about_gpu ? "another card is in this slot, or an operator runs set-healthy" : "an operator runs set-healthy";
  }
  std::string answer = "every GPU answers";
  if (about_gpu) answer = "this GPU answers";
  if (incident.kind == Kind::kSxid) answer = "the switch is present and a GPU answers";
  if (demands_node_reboot(incident)) answer = "a GPU answers";
  if (incident.repair && !incident.closed) {
    const bool rebooted = incident.repair == ClosedBy::kReboot;
    return fmt::format("{} and the kernel log is read to its end{}", answer, rebooted ? "; the node has rebooted" : "");
  }
  if (incident.action == Action::kResetGpu && about_gpu) {
    return "the driver withdraws its demand for a reset, is reloaded, or the node reboots, and this GPU answers";
  }
  return "the node reboots and " + answer;
}

std::string warning_closes_when(const OpenIncident& incident) {
  if (incident.kind == Kind::kNfs) return "the server answers again, or 24 hours pass without a repeat";
  if (incident.kind == Kind::kDriverMismatch) return "nvidia-smi answers, or 24 hours pass without a repeat";
  if (incident.symptom == Symptom::kUnbindWaits) return "the driver goes on with the removal, or the node reboots";
  return "24 hours pass without a repeat, or the node reboots";
}

}  // namespace

void note_repair(OpenIncident& incident, ClosedBy repair, Duration at) {
  if (incident.closing != Closing::kFatal) return;
  // Only a reboot helps a switch or satisfies a demand for one; and every boot loads the driver.
  const bool needs_boot = incident.kind == Kind::kSxid || demands_node_reboot(incident) ||
                          incident.symptom == Symptom::kDriverOops || incident.symptom == Symptom::kUvmFatal ||
                          (incident.kind == Kind::kInherited && incident.action == Action::kReboot);
  if (repair == ClosedBy::kReset && (needs_boot || incident.repair)) return;
  incident.repair = repair;
  incident.repair_at = at;
}

void start_boot(Context& context, const Boot& boot) {
  State& state = context.state;
  if (boot.id == state.boot) return;
  const bool first = state.boot.empty();
  for (const Slot& slot : state.slots) {
    if (!first && !slot.retired)
      context.changes.readings.push_back({.pci = slot.pci,
                                          .reading = "boot",
                                          .from = sanitize(state.boot),
                                          .to = sanitize(boot.id),
                                          .from_at = context.now.wall,
                                          .to_at = context.now.wall});
  }
  state.boot = boot.id;
  context.changes.wants_observation = true;
  if (first) {
    for (OpenIncident& incident : state.open) incident.boot = boot.id;
    return;
  }
  close_incidents(context, [](OpenIncident& incident) -> std::optional<ClosedBy> {
    if (incident.closing == Closing::kWarning || incident.closing == Closing::kDrill || incident.check == Check::kPcie)
      return ClosedBy::kReboot;
    note_repair(incident, ClosedBy::kReboot, 0ms);
    incident.demand_logged = incident.demand_observed = false;
    incident.survived_reboot = true;
    return std::nullopt;
  });
  state.gpus_before_boot = static_cast<size_t>(std::ranges::count_if(
      state.slots, [&](const Slot& slot) { return !slot.retired && (!slot.log_only || has_incident(state, slot)); }));
  // Lines alone do not say how many GPUs there were.
  if (std::ranges::all_of(state.slots, &Slot::log_only)) state.gpus_before_boot = 0;
  for (Slot& slot : state.slots) {
    slot.given_up = slot.given_up && slot.retired;
    slot.this_boot = {};
    slot.live = {};
  }
  state.installed = true;
  state.repeats.clear();
  state.refusals.clear();
  state.settled.clear();
  state.host.risen_at.clear();
  state.driver_silent_since.reset();
  state.paused_until.reset();
  state.live = {.log_problem = state.live.log_problem,
                .ledger_problem = state.live.ledger_problem,
                .source_problems = state.live.source_problems,
                .allocations = state.live.allocations};
}

void restart_quiet_time(Context& context) {
  for (OpenIncident& incident : context.state.open) incident.quiet_since = context.now.uptime;
}

void close_on_evidence(Context& context) {
  close_incidents(context, [&](OpenIncident& incident) { return evidence_for(context, incident); });
}

std::string closes_when(const OpenIncident& incident, const State& state, const Settings& settings) {
  if (incident.closing == Closing::kDrill) return "the drill ends, or an operator runs set-healthy";
  std::string text =
      incident.closing == Closing::kFatal ? fatal_closes_when(incident, state) : warning_closes_when(incident);
  if (settings.expire_after)
    text += fmt::format("; it expires unrepaired {} after its last line", format_duration(*settings.expire_after));
  return text;
}

}  // namespace gpuwitness::health
