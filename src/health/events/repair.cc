#include "health/events/repair.h"

#include "base/text.h"

namespace gpuwitness::health {
namespace {

// Whether neither a reset of the GPU nor a reload of the driver can repair it.
bool needs_reboot(const OpenIncident& incident) {
  const bool kernel_is_damaged = incident.symptom == Symptom::kDriverOops || incident.symptom == Symptom::kUvmFatal;
  const bool inherited_a_reboot = incident.kind == Kind::kInherited && incident.action == Action::kReboot;
  return incident.kind == Kind::kSxid || demands_node_reboot(incident) || kernel_is_damaged || inherited_a_reboot;
}

}  // namespace

void note_repair(const Context& context, OpenIncident& incident, ClosedBy by, Duration at) {
  if (incident.closing != Closing::kFatal) return;
  // Every boot loads the driver, and that reset must not take the credit for the reboot.
  const bool is_less_than_reboot = by == ClosedBy::kReset || by == ClosedBy::kVerified;
  if (is_less_than_reboot && (needs_reboot(incident) || incident.may_be_repaired())) return;
  incident.repair = {Repair::Phase::kAwaitingAnswer, by, at};
  explain_decision(context, [&] {
    return fmt::format("{} may be repaired ({}), and waits for an answer", title_on_subject(incident), name(by));
  });
}

void cancel_repair(OpenIncident& incident) {
  if (incident.may_be_repaired()) incident.repair.phase = Repair::Phase::kAwaitingRepair;
}

void note_demand(const Context& context, OpenIncident& incident, bool is_demanded, Duration started) {
  switch (incident.repair.phase) {
    case Repair::Phase::kAwaitingRepair:
      // "No recovery needed" alone proves nothing, as a hung GPU can say that too. And an observation that began
      // before the incident's latest line may show the demand of an earlier fault.
      if (is_demanded && started >= incident.quiet_since) incident.repair.phase = Repair::Phase::kResetDemanded;
      return;
    case Repair::Phase::kResetDemanded:
      if (is_demanded) return;
      forget_demand(incident);
      note_repair(context, incident, ClosedBy::kReset, started);
      return;
    case Repair::Phase::kAwaitingAnswer:
      return;
  }
}

void forget_demand(OpenIncident& incident) {
  if (incident.repair.phase == Repair::Phase::kResetDemanded) incident.repair.phase = Repair::Phase::kAwaitingRepair;
}

}  // namespace gpuwitness::health
