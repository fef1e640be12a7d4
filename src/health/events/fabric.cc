#include "health/events/fabric.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::health {
namespace {

// NVIDIA lists these as fatal to the whole system, whichever link the line names.
bool is_always_fatal(int code) {
  return code == 10003 || code == 12020 || code == 22003 || code == 22011 || code / 1000 == 23;
}

// The numbers that a switch gives its links to this GPU.
std::vector<int> links_between(const Slot& slot, const Pci& nvswitch) {
  if (!slot.layout.switch_links || !slot.layout.switch_links->contains(nvswitch)) return {};
  return slot.layout.switch_links->at(nvswitch);
}

bool link_serves(const State& state, const Pci& nvswitch, int link, const Slot& slot) {
  const auto is_at_its_end = [&](const Slot& gpu) {
    return std::ranges::count(links_between(gpu, nvswitch), link) > 0;
  };
  const bool is_trunk = std::ranges::none_of(state.slots, is_at_its_end);  // between two switches, so it serves all
  return is_trunk || is_at_its_end(slot);
}

bool switch_cuts_off(const State& state, const OpenIncident& incident, const Slot& slot) {
  if (!incident.pci) return true;
  const Pci& nvswitch = *incident.pci;
  const auto is_wired = [&](const Slot& gpu) { return !links_between(gpu, nvswitch).empty(); };
  const bool wiring_is_known = slot.layout.switch_links && std::ranges::any_of(state.slots, is_wired);
  if (!wiring_is_known) return true;
  if (!is_wired(slot)) return false;
  const bool whole_switch_failed = !incident.switch_links || incident.switch_links->empty();
  return whole_switch_failed || std::ranges::any_of(*incident.switch_links,
                                                    [&](int link) { return link_serves(state, nvswitch, link, slot); });
}

}  // namespace

bool cuts_off(const State& state, const OpenIncident& incident, const Slot& slot) {
  if (info_of(incident.kind).addressee == Addressee::kSwitch) return switch_cuts_off(state, incident, slot);
  return incident.stops_node || demands_node_reboot(incident) || std::ranges::count(incident.cuts_off, slot.pci) > 0;
}

void note_switch_link(OpenIncident& incident, const KernelEvent& event) {
  if (!incident.switch_links || contains(event.line, ", Severity ")) return;  // a detail of the line before
  std::string_view text = after(event.line, ", Link ");
  const auto link = consume_integer<uint8_t>(text);
  if (!link || is_always_fatal(event.code.value_or(0))) return incident.switch_links.reset();
  if (std::ranges::count(*incident.switch_links, *link) == 0) incident.switch_links->push_back(*link);
}

}  // namespace gpuwitness::health
