#pragma once

#include <optional>

#include "outputs/device_plugin/options.h"
#include "outputs/node_conditions/options.h"
#include "sources/workloads/options.h"

namespace gpuwitness::agent {

// The agent's three jobs on a Kubernetes node. One that is absent is turned off.
struct KubernetesOptions {
  workloads::Options pods;
  std::optional<device_plugin::Options> plugin;
  std::optional<node_conditions::Options> conditions;
};

}  // namespace gpuwitness::agent
