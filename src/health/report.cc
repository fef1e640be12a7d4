// From the state to the report: each GPU's health, whether it is in service, and what must be done.
#include <algorithm>

#include "health/events/old_lines.h"
#include "health/gpu_checks/readings.h"
#include "health/host_checks/host.h"
#include "health/incidents.h"
#include "health/inventory/inventory.h"
#include "health/inventory/workloads.h"

namespace gpuwitness::health {
namespace {

bool is_listed(const State& state, const Slot& slot) {
  // A drill must not show a GPU that was given up as one that is in service.
  const auto is_real_fault = [&](const OpenIncident& incident) { return is_about(incident, slot) && !incident.drill; };
  return !slot.is_retired() || std::ranges::any_of(state.open, is_real_fault);
}

bool keeps_out_of_service(const State& state, const Settings& settings, const OpenIncident& incident,
                          const Slot& slot) {
  if (incident.severity != Health::kUnhealthy || incident.drill || incident.replay) return false;
  if (incident.grounds == Grounds::kAlertOnly) return false;
  return affects(state, incident, slot) && is_listed(state, slot) && !may_be_stale(state, settings, incident, slot);
}

// A GPU that is out of service needs at least a reset, even where its incident names no action.
Action action_to_return(const Incident& incident) { return std::max(incident.action, Action::kResetGpu); }

void apply_incidents(const State& state, const Settings& settings, const Slot& slot, GpuReport& gpu) {
  for (const OpenIncident& incident : state.open) {
    if (is_about(incident, slot)) {
      gpu.health = std::max(gpu.health, incident.severity);
      if (incident.action == Action::kInspectHardware && !incident.drill) gpu.awaits_inspection = true;
    }
    if (!keeps_out_of_service(state, settings, incident, slot)) continue;
    if (gpu.in_service) gpu.kept_out_by = incident.id;
    gpu.in_service = false;
    gpu.required_action = std::max(gpu.required_action, action_to_return(incident));
  }
}

// Neither lowers its health, or asks for a remedy.
void apply_hold_and_test(const State& state, const Settings& settings, GpuReport& gpu) {
  const auto hold = std::ranges::find(state.holds, gpu.pci, &Hold::pci);
  if (hold != state.holds.end()) gpu.hold = *hold;
  const auto untested = state.untested.find(gpu.pci);
  if (untested != state.untested.end() && gpu.in_service) {
    gpu.untested_since = untested->second.since;
    gpu.repaired_incident = untested->second.incident;
    gpu.awaits_test = settings.requires_test;
  }
  if (gpu.hold || gpu.awaits_test) gpu.in_service = false;
}

GpuReport report_gpu(const State& state, const Settings& settings, const Slot& slot, bool log_read, Moment now) {
  GpuReport gpu{.index = slot.index,
                .nvidia_smi_index = slot.this_boot.nvidia_smi_index,
                .pci = slot.pci,
                .uuid = slot.uuid,
                .model = slot.model,
                .serial = slot.serial,
                .passed_through = slot.passed_through,
                .admitted = slot.gave_vitals || slot.has_answered_this_boot(),
                .admitted_memory_mib = slot.layout.memory_mib,
                .layout = slot.layout,
                .readings = published_readings(slot.live, now.uptime > state.live.fresh_until)};
  if (slot.live.misses.unread < kInARow) gpu.processes = slot.live.processes;
  if (state.live.allocations || state.live.observed_at) gpu.workloads = slot.this_boot.workloads;
  gpu.leftover_memory_mib = leftover_memory(state, slot, gpu.readings);
  const bool is_observed = slot.is_answering() || cannot_observe_gpus(state, settings);
  gpu.health = log_read && is_observed ? Health::kHealthy : Health::kUnknown;
  apply_incidents(state, settings, slot, gpu);
  apply_hold_and_test(state, settings, gpu);
  return gpu;
}

// While no GPU answers, only as many are offered as the profile has, and only those of its model.
void admit_by_profile(const Profile& profile, std::vector<GpuReport>& gpus) {
  int places = profile.gpu_count.value_or(static_cast<int>(gpus.size()));
  for (GpuReport& gpu : gpus) {
    const bool fits = profile.device_name.empty() || gpu.model == profile.device_name;
    gpu.admitted = gpu.admitted && fits && places > 0;
    if (gpu.admitted && gpu.in_service && !gpu.passed_through) --places;
    if (profile.memory_mib) gpu.admitted_memory_mib = std::min(gpu.admitted_memory_mib, profile.memory_mib);
  }
}

std::vector<SourceReport> report_sources(const State::Live& live, const Settings& settings) {
  std::vector<SourceReport> sources;
  if (settings.reads_log && (live.log_through || !live.log_problem.empty())) {
    sources.push_back({"kernel_log", live.log_problem.empty(), live.log_problem});
  }
  if (settings.probes_hardware && live.observed_at) {
    sources.push_back({"nvidia_smi", live.driver_answers, live.driver_problem});
  }
  if (live.has_bus) sources.push_back({"sysfs", true});
  sources.push_back({"ledger", live.ledger_problem.empty(), live.ledger_problem});
  for (const auto& [source, problem] : live.source_problems) sources.push_back({source, problem.empty(), problem});
  return sources;
}

void add_incidents(const State& state, const Settings& settings, Report& report) {
  for (const OpenIncident& incident : state.open) {
    Incident& shown = report.incidents.emplace_back(published(incident, state, settings));
    if (gpu_of(state, incident) == nullptr) report.node_health = std::max(report.node_health, incident.severity);
    shown.keeps_out_of_service = std::ranges::any_of(
        state.slots, [&](const Slot& slot) { return keeps_out_of_service(state, settings, incident, slot); });
    if (!shown.keeps_out_of_service) continue;
    shown.required_action = action_to_return(incident);
    report.required_action = std::max(report.required_action, shown.required_action);
    if (!incident.survived_reboot) report.reboot_required = true;
  }
  if (report.required_action == Action::kInspectHardware) report.reboot_required = false;
}

void add_gpus(const State& state, const Settings& settings, Moment now, Report& report) {
  for (const Slot& slot : state.slots) {
    if (is_listed(state, slot)) {
      report.gpus.push_back(report_gpu(state, settings, slot, report.log_read, now));
    } else if (now.wall - slot.retired_at < kRetirement) {
      report.retired.push_back(slot.pci);
    }
  }
  if (report.admission == Admission::kQualifiedProfileOnly && settings.profile)
    admit_by_profile(*settings.profile, report.gpus);
}

Health overall_health(const State& state, const Settings& settings, const Report& report) {
  Health health = report.node_health;
  for (const GpuReport& gpu : report.gpus) health = std::max(health, gpu.health);
  // A GPU node on which no GPU has been found is not known to be well.
  const bool looks_for_gpus = settings.probes_hardware || !state.live.observed_at;
  return report.gpus.empty() && looks_for_gpus ? std::max(health, Health::kUnknown) : health;
}

// Blindness, a frozen GPU, or all GPUs hanging: too little to ask for a remedy, and too much to say "no fault".
bool leaves_doubt(const Incident& incident) {
  return incident.severity == Health::kUnhealthy && !incident.drill && !incident.keeps_out_of_service &&
         incident.kind != Kind::kNotice;
}

bool is_certain(const State& state, const Settings& settings, const Report& report) {
  if (report.gpus.empty() || !report.log_read || report.replay) return false;
  if (report.admission != Admission::kObserved || std::ranges::any_of(report.incidents, leaves_doubt)) return false;
  if (std::ranges::count(report.gpus, Health::kUnknown, &GpuReport::health) > 0) return false;
  // A drill or a warning on a GPU hides that its health is unknown, so some GPU must really answer.
  return !settings.probes_hardware || std::ranges::any_of(state.slots, &Slot::is_answering);
}

}  // namespace

Report make_report(const State& state, const Settings& settings, Moment now) {
  Report report;
  report.node = settings.node;
  report.at = now.wall;
  report.boot = state.boot;
  report.replay = settings.replay;
  report.log_read = !settings.reads_log || state.live.log_through.has_value();
  report.awaits_inherited_faults = state.is_new;
  report.admission = state.failures >= kInARow ? Admission::kQualifiedProfileOnly : Admission::kObserved;
  if (state.live.paused && state.paused_until) report.paused_until = now.wall + (*state.paused_until - now.uptime);
  report.sources = report_sources(state.live, settings);
  report.checks = report_checks(state, settings);
  report.host = state.live.host;
  report.devices = {state.devices.begin(), state.devices.end()};
  report.slurm_drain = state.slurm_drain;
  report.ended_holds = state.ended_holds;
  report.records_lost = state.records_lost;
  report.event_counts = state.event_counts;

  report.node_health = report.log_read ? Health::kHealthy : Health::kUnknown;
  const bool expects_no_gpu =
      settings.may_lack_gpus && !settings.profile && state.slots.empty() && state.devices.empty();
  report.no_gpus = expects_no_gpu && state.live.has_bus;
  // The kernel log can be read before the first look at the bus.
  const bool stays_quiet = report.no_gpus || (expects_no_gpu && !state.live.observed_at);
  if (!stays_quiet) add_incidents(state, settings, report);
  add_gpus(state, settings, now, report);
  report.health = overall_health(state, settings, report);
  report.certain = is_certain(state, settings, report);
  return report;
}

}  // namespace gpuwitness::health
