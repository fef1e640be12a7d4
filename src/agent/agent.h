#pragma once

#include <string>

#include "hardware/options.h"
#include "health/judge.h"
#include "os/sockets.h"

namespace gpuwitness::agent {

struct Options {
  os::Address listen;
  std::string state_dir;
  std::string kernel_log;
  hardware::Options hardware;
  health::Settings health;
};

// Runs the node program on this thread until SIGINT or SIGTERM. It fails only at the start.
Result<> run(Options options);

}  // namespace gpuwitness::agent
