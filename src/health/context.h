// What the files of this room share: one fact's view of the state, and the steps that every rule needs.
#pragma once

#include <algorithm>
#include <functional>

#include "health/engine.h"

namespace gpuwitness::health {

struct Context {
  State& state;
  const Settings& settings;
  Moment now;
  Changes& changes;
  bool extra_observation = false;  // the fact is an observation between two regular ones
};

// One failure can be a slow moment; this many in a row are evidence.
constexpr int kInARow = 3;

// `count` after one more observation in a row, up to kInARow. An extra observation adds nothing, so three in a row
// always take the time of three, however often someone asks for one.
inline int one_more(const Context& context, int count) {
  return context.extra_observation ? count : std::min(count + 1, kInARow);
}

Slot* find_slot(State& state, const std::optional<Pci>& pci);
const Slot* find_slot(const State& state, const std::optional<Pci>& pci);
// Adds the slot if it is new, which moves the others.
Slot& slot_at(State& state, const Pci& pci);

// The GPU that an incident is about; null if it is the node's.
const Slot* gpu_of(const State& state, const Incident& incident);
bool is_about(const Incident& incident, const Slot& slot);
// Whether it is about this GPU, or about something that the GPU needs.
bool concerns(const State& state, const OpenIncident& incident, const Slot& slot);
bool has_incident(const State& state, const Slot& slot);
bool demands_node_reboot(const Incident& incident);
// With no probe and no sysfs there is nobody to ask, and the operator chose that.
bool has_nobody_to_ask(const State& state, const Settings& settings);
// Whether the log has been read past the end of the latest observation, which may itself have caused an Xid.
bool log_is_current(const Context& context);

// `seed` decides the id: the same seed gives the same id after a crash. Call announce() when it is filled in.
OpenIncident& open_incident(Context& context, const EventKey& key, uint64_t seed, Time opened);
void announce(Context& context, OpenIncident& incident);
// Closes each incident for which `why` gives a reason.
void close_incidents(Context& context, const std::function<std::optional<ClosedBy>(OpenIncident&)>& why);
// The incident as users see it.
Incident published(const OpenIncident& incident, const State& state, const Settings& settings);

}  // namespace gpuwitness::health
