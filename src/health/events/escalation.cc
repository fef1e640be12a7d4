#include "health/events/escalation.h"

#include <algorithm>
#include <set>

#include "catalog/wording.h"

namespace gpuwitness::health {
namespace {

constexpr Duration kRecurrenceWindow = 24h * 30;
constexpr size_t kBootsToEscalate = 3;
constexpr size_t kMaxPastFaults = 1024;

bool same_fault(const PastFault& past, const EventKey& key, const std::string& uuid) {
  if (past.key.kind != key.kind || past.key.code != key.code) return false;
  return past.uuid.empty() || uuid.empty() ? past.key.pci == key.pci : past.uuid == uuid;
}

bool has_recurred(const State& state, const OpenIncident& incident) {
  if (incident.closing != Closing::kFatal) return false;
  const EventKey key{incident.kind, incident.code, incident.pci};
  std::set<std::string_view> boots;
  for (const PastFault& past : state.past_faults) {
    if (same_fault(past, key, incident.uuid) && incident.last_seen - past.at <= kRecurrenceWindow)
      boots.insert(past.boot);
  }
  return boots.size() >= kBootsToEscalate;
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
  std::erase_if(faults, [&](const PastFault& past) { return context.now.wall - past.at > kRecurrenceWindow; });
  if (faults.size() >= kMaxPastFaults) faults.erase(faults.begin());
  faults.push_back({key, uuid, boot, event.at.wall});
}

void choose_action(const Context& context, OpenIncident& incident) {
  using catalog::argument::kRecurred;
  const bool recurred = has_recurred(context.state, incident);
  const Action action = recurred ? Action::kInspectHardware : incident.first_action;
  if (action == incident.action && recurred == incident.arguments.contains(kRecurred)) return;
  incident.action = action;
  incident.arguments.erase(kRecurred);
  if (recurred) incident.arguments[kRecurred] = "true";
  catalog::word_in_english(incident);
}

void correct_past_faults(State& state, const Slot& slot, const std::string& uuid) {
  for (PastFault& past : state.past_faults) {
    const bool is_assumed = past.boot == state.boot && slot.this_boot.identity == Identity::kAssumed;
    if (past.key.pci == slot.pci && (is_assumed || past.uuid.empty())) past.uuid = uuid;
  }
}

}  // namespace gpuwitness::health
