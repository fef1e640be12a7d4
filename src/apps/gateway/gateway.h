#pragma once

#include "alerting/outbox.h"
#include "platform/net/url.h"

namespace gpuwitness::gateway {

struct Options {
  net::Address listen;
  std::string state_dir;
  std::optional<net::Url> prometheus;
  std::string token;  // empty: webhooks need none
  alerting::Options notify;
};

// Runs the gateway on this thread until SIGINT or SIGTERM. It fails only at the start.
Result<> run(Options options);

}  // namespace gpuwitness::gateway
