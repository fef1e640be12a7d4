#pragma once

#include <string>

#include "health/engine.h"
#include "sources/gpu/options.h"

namespace gpuwitness::tools {

// What a tool needs to judge this machine without an agent.
struct NodeSetup {
  std::string kernel_log;  // the value of --kernel-log
  gpu::Options hardware;
  health::Settings settings;
};

}  // namespace gpuwitness::tools
