#pragma once

#include "cli/arguments.h"
#include "platform/kube_api/options.h"

namespace gpuwitness::cli {

OptionList kube_option_list();
Result<kube_api::ApiOptions> api_options(const Arguments& arguments);
Result<kube_api::Options> kube_options(const Arguments& arguments);

}  // namespace gpuwitness::cli
