// How a kernel event opens an incident, or joins one that is open.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Past this many, new codes and addresses share one incident for each kind. Nonsense in a log must not fill the memory.
constexpr size_t kMaxIncidents = 512;

// For an event that was judged a warning or worse. If it is injected, its drill lasts until the uptime `drill_ends`.
OpenIncident& raise_incident(Context& context, const KernelEvent& event, catalog::Judgement judgement,
                             Duration drill_ends);

// Keeps a line that is only a consequence of the incident's fault.
void add_follow_up_line(OpenIncident& incident, const std::string& line);

// The UUID of the device that an event is about, as well as that is known.
std::string uuid_of(const State& state, const KernelEvent& event);

}  // namespace gpuwitness::health
