#pragma once

#include "apps/agent/kubernetes_options.h"
#include "cli/arguments.h"

namespace gpuwitness::cli {

OptionList kube_option_list();
Result<kube_api::ApiOptions> api_options(const Arguments& arguments);
Result<agent::KubernetesOptions> kube_options(const Arguments& arguments);

}  // namespace gpuwitness::cli
