// From the state to the answer: each GPU's health, and whether it is in service.
#include <algorithm>

#include "health/condition.h"
#include "health/events/old_lines.h"
#include "health/gpu_checks/readings.h"
#include "health/host_checks/host.h"
#include "health/inventory/workloads.h"

namespace gpuwitness::health {
namespace {

bool is_listed(const State& state, const Slot& slot) { return !slot.retired || has_incident(state, slot); }

bool keeps_out_of_service(const State& state, const Settings& settings, const OpenIncident& incident,
                          const Slot& slot) {
  if (incident.drill || incident.replay || incident.only_alerts || incident.severity != Health::kUnhealthy)
    return false;
  return concerns(state, incident, slot) && is_listed(state, slot) && !may_be_stale(state, settings, incident, slot);
}

GpuReport report_gpu(const State& state, const Settings& settings, const Slot& slot, bool log_read, Moment now) {
  GpuReport gpu{.index = slot.index,
                .nvidia_smi_index = slot.this_boot.nvidia_smi_index,
                .pci = slot.pci,
                .uuid = slot.uuid,
                .model = slot.model,
                .serial = slot.serial,
                .passed_through = slot.passed_through,
                .admitted = slot.gave_vitals || slot.this_boot.answered,
                .admitted_memory_mib = slot.layout.memory_mib,
                .layout = slot.layout,
                .readings = published_readings(slot.live, now.uptime > state.live.fresh_until)};
  if (slot.live.failures < kInARow) gpu.processes = slot.live.processes;
  if (state.live.allocations || state.live.observed_at) gpu.workloads = slot.this_boot.workloads;
  gpu.leftover_memory_mib = leftover_memory(state, slot, gpu.readings);
  const bool answers = slot.this_boot.answered && !slot.this_boot.silent;
  gpu.health = log_read && (answers || has_nobody_to_ask(state, settings)) ? Health::kHealthy : Health::kUnknown;
  for (const OpenIncident& incident : state.open) {
    if (is_about(incident, slot)) gpu.health = std::max(gpu.health, incident.severity);
    const bool needs_inspection =
        is_about(incident, slot) && !incident.drill && incident.action == Action::kInspectHardware;
    if (needs_inspection) gpu.awaits_inspection = true;
    if (keeps_out_of_service(state, settings, incident, slot))
      gpu.required_action = std::max({gpu.required_action, incident.action, Action::kResetGpu});
    if (gpu.in_service && keeps_out_of_service(state, settings, incident, slot)) {
      gpu.in_service = false;
      gpu.kept_out_by = incident.id;
    }
  }
  return gpu;
}

void admit_only(const Profile& profile, std::vector<GpuReport>& gpus) {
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
  for (const auto& [link, problem] : live.source_problems) sources.push_back({link, problem.empty(), problem});
  return sources;
}

bool is_certain(const Report& report) {
  // Blindness, a frozen GPU, or all GPUs hanging: too little for a remedy, and too much for "no fault".
  const auto is_doubt = [](const Incident& one) {
    return one.severity == Health::kUnhealthy && !one.drill && !one.keeps_out_of_service && one.kind != Kind::kNotice;
  };
  return !report.gpus.empty() && report.log_read && !report.replay && report.admission == Admission::kObserved &&
         std::ranges::none_of(report.incidents, is_doubt);
}

}  // namespace

Report make_report(const State& state, const Settings& settings, Moment now) {
  Report report{.node = settings.node,
                .at = now.wall,
                .sources = report_sources(state.live, settings),
                .checks = report_checks(state, settings),
                .host = state.live.host,
                .records_lost = state.records_lost,
                .event_counts = state.event_counts};
  report.replay = settings.replay;
  report.awaits_inherited_faults = state.is_new;
  report.boot = state.boot;
  report.admission = state.failures >= kInARow ? Admission::kQualifiedProfileOnly : Admission::kObserved;
  if (state.live.paused && state.paused_until) report.paused_until = now.wall + (*state.paused_until - now.uptime);
  const bool log_read = report.log_read = !settings.reads_log || state.live.log_through;
  report.node_health = log_read ? Health::kHealthy : Health::kUnknown;
  for (const OpenIncident& incident : state.open) {
    report.incidents.push_back(published(incident, state, settings));
    report.incidents.back().keeps_out_of_service = std::ranges::any_of(
        state.slots, [&](const Slot& slot) { return keeps_out_of_service(state, settings, incident, slot); });
    Incident& shown = report.incidents.back();
    if (shown.keeps_out_of_service) shown.required_action = std::max(shown.action, Action::kResetGpu);
    report.required_action = std::max(report.required_action, shown.required_action);
    if (shown.keeps_out_of_service && !shown.survived_reboot) report.reboot_required = true;
    if (gpu_of(state, incident) == nullptr) report.node_health = std::max(report.node_health, incident.severity);
  }
  if (report.required_action == Action::kInspectHardware) report.reboot_required = false;
  report.health = report.node_health;
  for (const Slot& slot : state.slots) {
    if (is_listed(state, slot)) {
      report.gpus.push_back(report_gpu(state, settings, slot, log_read, now));
      report.health = std::max(report.health, report.gpus.back().health);
    } else if (now.wall - *slot.retired < 24h) {
      report.retired.push_back(slot.pci);
    }
  }
  if (report.admission == Admission::kQualifiedProfileOnly && settings.profile)
    admit_only(*settings.profile, report.gpus);
  // A drill or a warning would hide that a GPU's health is not known.
  const auto has_answered = [](const Slot& slot) { return slot.this_boot.answered && !slot.this_boot.silent; };
  report.certain = is_certain(report) && std::ranges::count(report.gpus, Health::kUnknown, &GpuReport::health) == 0 &&
                   (std::ranges::any_of(state.slots, has_answered) || !settings.probes_hardware);
  report.devices = {state.devices.begin(), state.devices.end()};
  // A GPU node on which no GPU has answered is not known to be well.
  if (report.gpus.empty() && (settings.probes_hardware || !state.live.observed_at)) {
    report.health = std::max(report.health, Health::kUnknown);
  }
  return report;
}

}  // namespace gpuwitness::health
