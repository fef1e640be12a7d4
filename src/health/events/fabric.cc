#include "health/events/fabric.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::health {
namespace {

// NVIDIA lists these as fatal to the whole system, whichever link the line names.
bool is_always_fatal(int code) {
  return code == 10003 || code == 12020 || code == 22003 || code == 22011 || code / 1000 == 23;
}

std::vector<int> links_to(const Slot& slot, const Pci& device) {
  if (!slot.layout.switch_links || !slot.layout.switch_links->contains(device)) return {};
  return slot.layout.switch_links->at(device);
}

bool switch_cuts_off(const State& state, const OpenIncident& incident, const Slot& slot) {
  const auto is_wired = [&](const Slot& one) { return !links_to(one, *incident.pci).empty(); };
  if (!incident.pci || !slot.layout.switch_links || std::ranges::none_of(state.slots, is_wired)) return true;
  if (!incident.switch_links || incident.switch_links->empty() || !is_wired(slot)) return is_wired(slot);
  return std::ranges::any_of(*incident.switch_links, [&](int link) {
    const auto has_it = [&](const Slot& one) { return std::ranges::count(links_to(one, *incident.pci), link) > 0; };
    return has_it(slot) || std::ranges::none_of(state.slots, has_it);  // a trunk between switches serves all
  });
}

}  // namespace

bool cuts_off(const State& state, const OpenIncident& incident, const Slot& slot) {
  if (incident.kind == Kind::kSxid || incident.kind == Kind::kNvswitch) return switch_cuts_off(state, incident, slot);
  return demands_node_reboot(incident) || std::ranges::count(incident.cuts_off, slot.pci) > 0;
}

void note_switch_link(OpenIncident& incident, const KernelEvent& event) {
  if (!incident.switch_links || contains(event.line, ", Severity ")) return;  // a detail of the line before
  std::string_view text = after(event.line, ", Link ");
  const auto link = consume_integer<uint8_t>(text);
  if (!link || is_always_fatal(event.code.value_or(0))) return incident.switch_links.reset();
  if (std::ranges::count(*incident.switch_links, *link) == 0) incident.switch_links->push_back(*link);
}

}  // namespace gpuwitness::health
