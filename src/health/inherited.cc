#include "health/inherited.h"

#include "base/text.h"
#include "health/incidents.h"

namespace gpuwitness::health {
namespace {

// Whether an open incident asks for at least this action. The kernel log may still hold the fault's own line.
bool is_covered(const State& state, const std::optional<Pci>& pci, Action action) {
  const Slot* slot = find_slot(state, pci);
  return std::ranges::any_of(state.open, [&](const OpenIncident& incident) {
    const bool same_subject = slot != nullptr ? affects(state, incident, *slot) : !pci && demands_node_reboot(incident);
    const bool keeps_out_of_service =
        incident.severity == Health::kUnhealthy && !incident.drill && incident.grounds == Grounds::kSufficient;
    return same_subject && keeps_out_of_service && std::max(incident.action, Action::kResetGpu) >= action;
  });
}

void inherit(Context& context, const InheritedFaults::Fault& fault, const std::optional<Pci>& pci) {
  State& state = context.state;
  if (is_covered(state, pci, fault.action)) return;
  if (pci && find_slot(state, pci) == nullptr) find_or_add_slot(state, *pci).discovery = Discovery::kKernelLogOnly;
  OpenIncident& incident =
      open_incident(context, {Kind::kInherited, std::nullopt, pci}, new_seed(context), context.now.wall);
  incident.closing = Closing::kFatal;
  incident.severity = Health::kUnhealthy;
  incident.action = incident.first_action = fault.action;
  incident.count = 1;
  incident.quiet_since = context.now.uptime;
  incident.evidence = sanitize(fault.message);
  set_reason(incident, "inherited");
  announce(context, incident);
}

}  // namespace

void inherit_faults(Context& context, const InheritedFaults& faults) {
  // A ledger that has been here all along knows better than the Node, which may not have heard of a repair yet.
  if (!context.state.is_new) return;
  context.state.is_new = false;
  for (const InheritedFaults::Fault& fault : faults.all) {
    if (fault.gpus.empty()) inherit(context, fault, std::nullopt);
    for (const Pci& pci : fault.gpus) inherit(context, fault, pci);
  }
}

}  // namespace gpuwitness::health
