#pragma once

#include "apps/remediate/options.h"
#include "base/result.h"

namespace gpuwitness::remediate {

// Runs the controller on this thread, and serves its metrics, until SIGINT or SIGTERM. It fails only at the start.
Result<> run(Options options);

}  // namespace gpuwitness::remediate
