// `gpuwitness verify`: runs the site's own load test, and watches the kernel log and the readings meanwhile.
#pragma once

#include <functional>

#include "apps/tools/node_setup.h"
#include "apps/verify/verdict.h"

namespace gpuwitness::verify {

struct Progress {
  Duration elapsed{};
  size_t gpus_under_load = 0;
  size_t gpus = 0;
};

struct Options {
  std::vector<std::string> command;
  std::vector<std::string> gpus;  // as for find_gpu(); empty: those of CUDA_VISIBLE_DEVICES, or else all
  bool is_forced = false;         // even if a GPU has a workload
  Duration deadline{};
  std::function<std::optional<Report>()> ask_agent;  // nothing if none runs
  std::function<void(std::string_view)> on_output;   // the command's, as it comes
  std::function<void(const Progress&)> on_progress;  // after each observation, on another thread
};

// Blocks until the command ends, or the deadline. It fails if the test cannot begin. It sets CUDA's variables and takes
// over SIGINT and SIGTERM, so call it before any other thread starts.
Result<Outcome> verify(tools::NodeSetup node, const Options& options);

}  // namespace gpuwitness::verify
