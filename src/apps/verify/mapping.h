#pragma once

#include "apps/verify/verdict.h"

namespace gpuwitness::verify {

// For each of the tool's GPUs, its position among the node's. Empty if that cannot be told for all of them: a wrapper
// or a container may have changed which GPUs the tool saw, and a guess could blame a healthy one. Pure.
std::vector<size_t> map_gpus(const ToolResult& result, const std::vector<WatchedGpu>& gpus);

// Whether the tool ran on another machine, as after an srun without -w. Pure.
bool ran_elsewhere(const ToolResult& result, const Run& run);

}  // namespace gpuwitness::verify
