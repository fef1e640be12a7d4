#include "health/gpu_checks/peers.h"

#include "catalog/wording.h"

namespace gpuwitness::health {

std::vector<const Slot*> peers_of(const GpuView& gpu) {
  std::vector<const Slot*> peers;
  for (const Slot& slot : gpu.state.slots) {
    if (&slot != &gpu.slot && slot.is_checked() && slot.live.answered_at && slot.model == gpu.slot.model)
      peers.push_back(&slot);
  }
  return peers;
}

const OpenIncident* incident_of(const GpuView& gpu, Kind kind, std::string_view subject) {
  const auto found = std::ranges::find_if(gpu.state.open, [&](const OpenIncident& incident) {
    return incident.kind == kind && incident.pci == gpu.slot.pci && incident.subject == subject;
  });
  return found == gpu.state.open.end() ? nullptr : &*found;
}

Time note_onset(const OpenIncident* open, Moment now, Duration lasted, Fault& fault) {
  const Time onset = open != nullptr ? catalog::onset_of(*open) : now.wall - lasted;
  fault.arguments[catalog::argument::kOnset] = whole_seconds(onset);
  return onset;
}

}  // namespace gpuwitness::health
