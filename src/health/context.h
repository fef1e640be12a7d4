// What the files of this module share: the view that one fact has of the state, and the questions that all ask of it.
#pragma once

#include <algorithm>

#include "health/engine.h"

namespace gpuwitness::health {

struct Context {
  State& state;
  const Settings& settings;
  Moment now;
  Changes& changes;
  bool extra_observation = false;  // the fact is an observation between two regular ones
};

// One failure can be a slow moment. This many in a row are evidence.
constexpr int kInARow = 3;

// `count` after one more observation in a row, up to kInARow. An extra observation adds nothing, so three in a row
// always take three intervals, however often someone asks for an observation.
inline int count_in_a_row(const Context& context, int count) {
  return context.extra_observation ? count : std::min(count + 1, kInARow);
}

// Adds a line to the debug log. `describe` gives the line, and is called only if that log is on.
template <class Describe>
void explain_decision(const Context& context, const Describe& describe) {
  constexpr size_t kMaxDecisions = 256;  // a storm of kernel lines must not fill the memory
  if (context.settings.explains_decisions && context.changes.decisions.size() < kMaxDecisions)
    context.changes.decisions.push_back(describe());
}

Slot* find_slot(State& state, const std::optional<Pci>& pci);
const Slot* find_slot(const State& state, const std::optional<Pci>& pci);
// Adding a slot moves the others, so never call this while holding a reference to one.
Slot& find_or_add_slot(State& state, const Pci& pci);

// False for the kinds whose address is a switch's or a network adapter's.
bool can_be_about_gpu(Kind kind);
bool is_about(const Incident& incident, const Slot& slot);
// Whether it is about this GPU, or about something that the GPU needs, such as its switch.
bool affects(const State& state, const OpenIncident& incident, const Slot& slot);
// The GPU that an incident is about. Null if it is about the node, or about another device.
const Slot* gpu_of(const State& state, const Incident& incident);
bool has_incident(const State& state, const Slot& slot);
// Whether it is the driver's demand for a reboot, which is about no single GPU.
bool demands_node_reboot(const Incident& incident);

// Whether the operator has turned the probe off on a node without sysfs, so that no GPU can ever answer.
bool cannot_observe_gpus(const State& state, const Settings& settings);
// Whether the kernel log has been read past the end of the latest observation, which may itself have caused an Xid.
bool log_is_current(const Context& context);

}  // namespace gpuwitness::health
