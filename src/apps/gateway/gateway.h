#pragma once

#include "alerting/outbox.h"
#include "apps/gateway/prometheus/client.h"

namespace gpuwitness::gateway {

struct Options {
  net::Address listen;
  std::string state_dir;
  std::optional<Prometheus> prometheus;
  ClusterLabels cluster_labels;
  Duration store_lag{};
  std::string token;  // empty: webhooks and retirements need none
  alerting::Options notify;
};

// Runs the gateway on this thread until SIGINT or SIGTERM. It fails only at the start.
Result<> run(Options options);

}  // namespace gpuwitness::gateway
