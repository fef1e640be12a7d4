#include "health/events/escalation.h"

#include <algorithm>
#include <set>

namespace gpuwitness::health {
namespace {

constexpr Duration kWindow = 24h * 30;
constexpr size_t kBoots = 3;
constexpr size_t kMaxFaults = 1024;

bool same_fault(const PastFault& past, const EventKey& key, const std::string& uuid) {
  if (past.key.kind != key.kind || past.key.code != key.code) return false;
  return past.uuid.empty() || uuid.empty() ? past.key.pci == key.pci : past.uuid == uuid;
}

}  // namespace

void remember_fault(Context& context, const KernelEvent& event, const std::string& uuid) {
  // Xid 154 only echoes another fault, and init_failed is most often the driver or the BIOS.
  if (event.injected || !event.pci || event.is_recovery_change() || event.kind == Kind::kInitFailed) return;
  auto& faults = context.state.past_faults;
  const EventKey key{event.kind, event.code, event.pci};
  const std::string& boot = event.earlier_boot.empty() ? context.state.boot : event.earlier_boot;
  for (PastFault& past : faults) {
    if (!same_fault(past, key, uuid) || past.boot != boot) continue;
    past.at = std::max(past.at, event.at.wall);
    return;
  }
  std::erase_if(faults, [&](const PastFault& past) { return context.now.wall - past.at > kWindow; });
  if (faults.size() >= kMaxFaults) faults.erase(faults.begin());
  faults.push_back({key, uuid, boot, event.at.wall});
}

void choose_action(const Context& context, OpenIncident& incident) {
  std::set<std::string_view> boots;
  if (incident.closing == Closing::kFatal) {
    const EventKey key{incident.kind, incident.code, incident.pci};
    for (const PastFault& past : context.state.past_faults) {
      if (same_fault(past, key, incident.uuid) && incident.last_seen - past.at <= kWindow) boots.insert(past.boot);
    }
  }
  const bool escalated = boots.size() >= kBoots;
  const Action action = escalated ? Action::kInspectHardware : incident.first_action;
  if (action == incident.action && !incident.remedy.empty()) return;
  incident.action = action;
  if (incident.drill) {
    incident.remedy = "Nothing: this is a drill. For a real fault: " + catalog::remedy(incident.kind, action, true);
  } else {
    incident.remedy = (escalated ? "It came back after two reboots. " : "") +
                      catalog::remedy(incident.kind, action, names_a_gpu(incident.kind), incident.symptom);
  }
}

void correct_past_faults(State& state, const Slot& slot, const std::string& uuid) {
  for (PastFault& past : state.past_faults) {
    const bool guessed = past.boot == state.boot && !slot.this_boot.card_confirmed;
    if (past.key.pci == slot.pci && (guessed || past.uuid.empty())) past.uuid = uuid;
  }
}

}  // namespace gpuwitness::health
