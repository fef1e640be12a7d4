// One GPU's part of the agent's history. It follows the device and not the slot: it has what happened to the device
// in its earlier slots, and not what happened to other devices in its present one. Pure functions.
#pragma once

#include <string_view>
#include <vector>

#include "apps/tools/comparison.h"
#include "model/report.h"

namespace gpuwitness::tools {

// For `history --gpu`. `selector` is the device's UUID or serial, or the index or address that it has now. The
// result's `devices` is that one device, which may have left the node.
Result<History> device_history(const History& past, const Report& report, std::string_view selector);

// A GPU of the report, with all that concerns it.
struct GpuStory {
  GpuReport gpu;
  bool replay = false;
  std::vector<Incident> incidents;  // the open ones first
  std::vector<EventRecord> events;
  std::vector<Change> changes;
  std::vector<ComparedReading> comparison;
};

// For `explain --gpu`: the device's history, and any other open incident that is about its slot or keeps it out of
// service. `selector` is as for find_gpu().
Result<GpuStory> gpu_story(const History& past, const Report& report, std::string_view selector);

}  // namespace gpuwitness::tools
