// What a check of a GPU is. Each is one file that defines a GpuCheck, and one row in checks.inc.
#pragma once

#include <span>

#include "health/condition.h"

namespace gpuwitness::health {

// What a check sees of one GPU after an observation. Readings that are not fresh give no value.
struct GpuView {
  const State& state;
  const Settings& settings;
  const Slot& slot;
  const Readings& readings;
  ProbeStatus probe_status;
  Moment now;
};

// What a check sees of the whole node after an observation.
struct NodeView {
  const State& state;
  const Settings& settings;
  const Snapshot& snapshot;
};

// For a check's update(): what the latest observation was for one GPU.
struct Observation {
  const Context& context;
  Duration started;   // an uptime
  bool has_readings;  // otherwise the slot's readings are those of an earlier observation, and stale
};

// The functions may be null, but for `judge`. Those that get a Slot change only the check's own memory in it:
// `slot.live.memory` for what a restart may forget, and `slot.remember()` for the numbers in `stored`.
struct GpuCheck {
  enum class Judges : uint8_t { kAnsweringGpus, kAllGpus };

  // With a GPU's address, these name the condition that the verdicts are about.
  Kind kind;
  std::string_view subject = {};
  Judges judges = Judges::kAnsweringGpus;
  std::span<const StoredNumber> stored = {};

  // After each observation, for every GPU, before any is judged.
  void (*update)(Slot& slot, const Observation& observation) = nullptr;
  Verdict (*judge)(const GpuView& gpu) = nullptr;
  // For a fault of the same kind that is about no single GPU.
  Verdict (*judge_node)(const NodeView& node) = nullptr;
  // The operator has closed the incident with set-healthy, so what the GPU shows now is its new normal.
  void (*accept)(Slot& slot, Moment now) = nullptr;
  // Observation is paused, so there is a gap in what the check has seen.
  void (*pause)(Slot& slot) = nullptr;
};

#define GPU_CHECK(check) extern const GpuCheck check;
#include "health/gpu_checks/checks.inc"
#undef GPU_CHECK

inline constexpr const GpuCheck* kGpuChecks[] = {
#define GPU_CHECK(check) &(check),
#include "health/gpu_checks/checks.inc"
#undef GPU_CHECK
};

}  // namespace gpuwitness::health
