#include "health/commands.h"

#include "base/text.h"
#include "health/events/raising.h"
#include "health/gpu_checks/observation.h"
#include "health/gpu_checks/wear.h"
#include "health/host_checks/host.h"
#include "health/incidents.h"
#include "health/notices.h"

namespace gpuwitness::health {
namespace {

Result<Pci> select_gpu(const Context& context, const std::string& selector) {
  const Report report = make_report(context.state, context.settings, context.now);
  return find_gpu(report, selector).map([](const GpuReport* gpu) { return gpu->pci; });
}

// `gpu` is the address of the command's GPU, if it names one.
bool is_selected(const OpenIncident& incident, const SetHealthy& command, const std::optional<Pci>& gpu) {
  if (gpu && incident.pci != gpu) return false;
  if (!command.incident.empty() && incident.id != lower(command.incident)) return false;
  return !command.incident_ids || std::ranges::count(*command.incident_ids, incident.id) > 0;
}

// Tells whatever found the incident to take the present for normal, so that it does not open the incident again.
void accept_as_normal(Context& context, const OpenIncident& incident) {
  context.state.repeats.erase({incident.kind, incident.code, incident.pci});
  accept_notice(context.state, incident);
  accept_wear(context.state, incident);
  accept_host_fault(context.state, incident);
  accept_gpu_fault(context, incident);
}

}  // namespace

Result<CommandReply> set_healthy(Context& context, const SetHealthy& command) {
  if (!command.all && command.gpu.empty() && command.incident.empty() && !command.incident_ids) {
    return fail("say what to close: --gpu, --incident, --all or a kind");
  }
  std::optional<Pci> gpu;
  if (!command.gpu.empty()) {
    const auto selected = select_gpu(context, command.gpu);
    if (!selected) return propagate(selected);
    gpu = *selected;
  }

  std::vector<std::string> subjects;
  for (OpenIncident& incident : context.state.open) {
    if (!is_selected(incident, command, gpu)) continue;
    incident.note = sanitize(command.note);
    incident.by = sanitize(command.by, 100);
    accept_as_normal(context, incident);
    subjects.push_back(incident.subject);
  }
  if (subjects.empty()) return fail("no open incident matches; see gpuwitness status");

  const std::vector<Incident>& closed = context.changes.closed;
  const auto closed_before = std::ssize(closed);
  close_incidents(context, ClosedBy::kOperator,
                  [&](const OpenIncident& incident) { return is_selected(incident, command, gpu); });
  // Each GPU below a PCIe bridge has an incident for the bridge's errors, and all of them close together.
  close_incidents(context, ClosedBy::kOperator, [&](const OpenIncident& incident) {
    return incident.check == Check::kPcie && std::ranges::count(subjects, incident.subject) > 0;
  });
  return CommandReply{{closed.begin() + closed_before, closed.end()}};
}

Result<CommandReply> start_drill(Context& context, const StartDrill& command) {
  const auto pci = select_gpu(context, command.gpu);
  if (!pci) return propagate(pci);
  const KernelEvent event{
      .kind = Kind::kXid,
      .code = command.xid,
      .pci = *pci,
      .line = fmt::format("drill: Xid {} on {} for {}", command.xid, pci->text(), format_duration(command.length)),
      .injected = true,
      .at = context.now,
      .origin = stable_hash(fmt::format("drill/{}/{}", format_time(context.now.wall), context.state.incidents_opened)),
  };
  const auto judgement = catalog::judge_in_full(event, context.settings.policy);
  if (judgement.event_class < EventClass::kWarning) {
    return fail("Xid {} is of class {} and raises no alert, so there is nothing to drill; try --xid 119", command.xid,
                name(judgement.event_class));
  }
  const OpenIncident& incident = raise_incident(context, event, judgement, context.now.uptime + command.length);
  return CommandReply{{published(incident, context.state, context.settings)}};
}

void pause_observation(Context& context, const Pause& command) {
  State& state = context.state;
  if (!state.paused_until) state.live.paused = false;  // until a snapshot says that observation has stopped
  state.paused_until = command.length > 0ms ? std::optional(context.now.uptime + command.length) : std::nullopt;
}

}  // namespace gpuwitness::health
