#pragma once

#include <vector>

#include "base/time.h"
#include "platform/kube_api/options.h"
#include "platform/net/sockets.h"

namespace gpuwitness::remediate {

struct Options {
  kube_api::ApiOptions api;
  net::Address listen;
  std::string namespace_name;  // the namespace of the Lease and of test Jobs
  std::string identity;        // in a pod, that pod's name
  bool act = false;
  Duration interval = 15s;
  int budget = 1;
  int breaker_percent = 10;
  Duration drain_deadline = 30min;
  Duration reboot_deadline = 2h;
  Duration test_deadline = 30min;
  std::vector<std::string> reboot_command;  // empty: kured
  std::string test_job;                     // a CronJob whose template is run
};

// Runs the controller on this thread until SIGINT or SIGTERM. It fails only at the start.
Result<> run(Options options);

}  // namespace gpuwitness::remediate
