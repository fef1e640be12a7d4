#pragma once

#include <string>
#include <vector>

#include "base/enum_names.h"
#include "base/time.h"
#include "platform/kube_api/options.h"
#include "platform/net/sockets.h"

namespace gpuwitness::remediate {

// Spelled as in Kubernetes.
enum class TaintEffect : uint8_t { kNone, kNoSchedule, kNoExecute };
constexpr auto names_of(TaintEffect) { return name_list("none", "NoSchedule", "NoExecute"); }

struct Options {
  kube_api::ApiOptions api;
  net::Address listen;
  std::string namespace_name;  // of the Lease and of test Jobs
  std::string identity;        // in a pod, that pod's name
  bool act = false;            // otherwise it is a dry run, which only logs
  Duration interval = 15s;
  int budget = 1;            // how many nodes may be under remediation at once
  int breaker_percent = 10;  // the circuit breaker opens when more of the GPU nodes than this have failed
  Duration drain_deadline = 30min;
  Duration reboot_deadline = 2h;
  Duration test_deadline = 30min;
  std::vector<std::string> reboot_command;  // empty: kured is asked
  TaintEffect device_taint = TaintEffect::kNone;
  std::string test_job;  // a CronJob whose template is run; empty: nodes are not tested
};

}  // namespace gpuwitness::remediate
