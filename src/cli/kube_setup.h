// Turns the arguments about Kubernetes into the options of the other modules. An error is always a mistake in the call.
#pragma once

#include "apps/agent/kubernetes_options.h"
#include "cli/arguments.h"

namespace gpuwitness::cli {

// The agent's options for Kubernetes.
OptionList kube_option_list();
// The API server that --kube-api names, or else that of the pod's own cluster.
Result<kube_api::ApiOptions> api_options(const Arguments& arguments);
Result<agent::KubernetesOptions> kube_options(const Arguments& arguments);

}  // namespace gpuwitness::cli
