// Opens, publishes and closes incidents, whatever found them.
#pragma once

#include <functional>

#include "catalog/reason.h"
#include "health/context.h"

namespace gpuwitness::health {

// Adds an incident to the state, which moves the others. Fill it in, and then call announce(). `seed` decides its id:
// a kernel line gives the same seed when it is read again after a crash.
OpenIncident& open_incident(Context& context, const EventKey& key, uint64_t seed, Time opened);
// A seed for an incident that comes from no kernel line.
uint64_t new_seed(const Context& context);
// Call it once the incident has its action and its arguments.
void set_reason(OpenIncident& incident, catalog::Reason reason);
// Sets `stops_node`. Call it once the incident has its reason and its severity.
void apply_reach(const Context& context, OpenIncident& incident);
void announce(Context& context, OpenIncident& incident);

// Closes each incident for which `closed_by` gives a value.
void close_incidents(Context& context, const std::function<std::optional<ClosedBy>(OpenIncident&)>& closed_by);
// Closes each incident that `matches`.
void close_incidents(Context& context, ClosedBy closed_by, const std::function<bool(const OpenIncident&)>& matches);

// The incident as users see it, with the words and the GPUs that depend on the rest of the state.
Incident published(const OpenIncident& incident, const State& state, const Settings& settings);

}  // namespace gpuwitness::health
