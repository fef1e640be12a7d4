#include "health/inherited.h"

#include "base/text.h"

namespace gpuwitness::health {
namespace {

// The kernel log may still hold the fault's own line.
bool is_known_again(const State& state, const std::optional<Pci>& pci, Action action) {
  const Slot* slot = find_slot(state, pci);
  return std::ranges::any_of(state.open, [&](const OpenIncident& incident) {
    const bool same_subject =
        slot != nullptr ? concerns(state, incident, *slot) : !pci && demands_node_reboot(incident);
    const bool keeps_out_of_service =
        incident.severity == Health::kUnhealthy && !incident.drill && !incident.only_alerts && !incident.before_install;
    return same_subject && keeps_out_of_service && std::max(incident.action, Action::kResetGpu) >= action;
  });
}

void inherit(Context& context, const InheritedFaults::Fault& fault, const std::optional<Pci>& pci) {
  State& state = context.state;
  if (is_known_again(state, pci, fault.action)) return;
  if (pci && find_slot(state, pci) == nullptr) slot_at(state, *pci).log_only = true;
  const uint64_t seed = stable_hash(fmt::format("{}/{}", format_time(context.now.wall), state.incidents_opened));
  OpenIncident& incident = open_incident(context, {Kind::kInherited, std::nullopt, pci}, seed, context.now.wall);
  incident.closing = Closing::kFatal;
  incident.severity = Health::kUnhealthy;
  incident.action = incident.first_action = fault.action;
  incident.count = 1;
  incident.quiet_since = context.now.uptime;
  incident.summary = catalog::summary({.kind = Kind::kInherited});
  incident.evidence = sanitize(fault.message);
  incident.remedy = catalog::remedy(Kind::kInherited, fault.action, pci.has_value());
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
