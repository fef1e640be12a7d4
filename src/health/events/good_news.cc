#include "health/events/good_news.h"

#include "health/events/repair.h"
#include "health/incidents.h"

namespace gpuwitness::health {
namespace {

// Whether the end of the driver's demand `withdrawn` shows that the incident's GPU has been dealt with.
bool shows_recovery(uint32_t withdrawn, const OpenIncident& incident) {
  switch (withdrawn) {
    case kRecoveryNone:
    case kRecoveryRebootNode:
    case kRecoveryImexDomain:
      return false;
    case kRecoveryDrainPeers:
      // A drain of the traffic between GPUs ends by itself, which mends no fault that needs a reboot.
      return incident.demand_logged && incident.first_action < Action::kReboot;
    default:  // a reset, or an action of a later driver
      return true;
  }
}

// Notes a reset for each incident that `applies`.
void note_reset(Context& context, const KernelEvent& event, const std::function<bool(const OpenIncident&)>& applies) {
  // Anyone with root can write a line. That may rehearse a fault, but never ends a real one.
  if (event.injected) return;
  for (OpenIncident& incident : context.state.open) {
    // Another copy of the log can bring news that is older than the fault.
    const bool is_older = event.backlog && event.kernel_time_us && *event.kernel_time_us < incident.kernel_time_us;
    if (!is_older && applies(incident)) note_repair(context, incident, ClosedBy::kReset, context.now.uptime);
  }
  context.changes.wants_observation = true;
}

}  // namespace

void apply_all_clear(Context& context, const KernelEvent& event) {
  const Closing closable = event.injected ? Closing::kDrill : Closing::kWarning;
  const ClosedBy closed_by = event.injected ? ClosedBy::kDrillEnded : ClosedBy::kAllClear;
  close_incidents(context, closed_by, [&](const OpenIncident& incident) {
    // A warning that the policy has made fatal ends in the same way.
    const bool is_closable =
        incident.closing == closable || (incident.stops_node && !event.injected && incident.closing == Closing::kFatal);
    return is_closable && incident.kind == event.kind && incident.code == event.code && incident.pci == event.pci &&
           incident.subject == event.subject;
  });
}

void apply_withdrawn_demand(Context& context, const KernelEvent& event) {
  apply_all_clear(context, event);
  note_reset(context, event, [&](const OpenIncident& incident) {
    return incident.pci == event.pci && shows_recovery(event.recovery_from.value_or(kRecoveryNone), incident);
  });
}

void apply_driver_load(Context& context, const KernelEvent& event) {
  note_reset(context, event, [](const OpenIncident& /*incident*/) { return true; });
}

}  // namespace gpuwitness::health
