#pragma once

#include "notify/outbox.h"
#include "os/url.h"

namespace gpuwitness::gateway {

struct Options {
  os::Address listen;
  std::string state_dir;
  std::optional<os::Url> prometheus;
  std::string token;  // empty: webhooks need none
  notify::Options notify;
};

// Runs the fleet program on this thread until SIGINT or SIGTERM. It fails only at the start.
Result<> run(Options options);

}  // namespace gpuwitness::gateway
