#include "health/commands.h"

#include "base/text.h"
#include "health/events/kernel_events.h"
#include "health/gpu_checks/readings.h"
#include "health/gpu_checks/wear.h"
#include "health/host_checks/host.h"
#include "health/notices.h"

namespace gpuwitness::health {
namespace {

Result<Pci> select_gpu(const Context& context, const std::string& selector) {
  const Report report = make_report(context.state, context.settings, context.now);
  return find_gpu(report, selector).map([](const GpuReport* gpu) { return gpu->pci; });
}

}  // namespace

Result<CommandReply> set_healthy(Context& context, const SetHealthy& command) {
  if (!command.all && command.gpu.empty() && command.incident.empty() && !command.incident_ids) {
    return fail("say what to close: --gpu, --incident, --all or a kind");
  }
  std::optional<Pci> pci;
  if (!command.gpu.empty()) {
    const auto selected = select_gpu(context, command.gpu);
    if (!selected) return propagate(selected);
    pci = *selected;
  }
  auto& closed = context.changes.closed;
  const auto closed_before = std::ssize(closed);
  close_incidents(context, [&](OpenIncident& incident) -> std::optional<ClosedBy> {
    if ((pci && incident.pci != pci) || (!command.incident.empty() && incident.id != lower(command.incident))) {
      return std::nullopt;
    }
    if (command.incident_ids && std::ranges::count(*command.incident_ids, incident.id) == 0) return std::nullopt;
    incident.note = sanitize(command.note);
    incident.by = sanitize(command.by, 100);
    if (incident.kind == Kind::kNotice) accept_notice(context.state, incident);
    accept_wear(context.state, incident);
    context.state.repeats.erase({incident.kind, incident.code, incident.pci});
    accept_host(context.state, incident);
    if (Slot* slot = find_slot(context.state, incident.pci)) {
      accept_readings(*slot, incident);
      if (incident.kind == Kind::kMissing) {  // the smaller inventory is accepted
        slot->retired = context.now.wall;
        slot->given_up = true;
      }
    }
    return ClosedBy::kOperator;
  });
  // The GPUs below one bridge share its errors.
  const std::vector<Incident> chosen(closed.begin() + closed_before, closed.end());
  close_incidents(context, [&](const OpenIncident& incident) {
    const bool shares =
        incident.check == Check::kPcie && std::ranges::count(chosen, incident.subject, &Incident::subject) > 0;
    return shares ? std::optional(ClosedBy::kOperator) : std::nullopt;
  });
  if (std::ssize(closed) == closed_before) return fail("no open incident matches; see gpuwitness status");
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

}  // namespace gpuwitness::health
