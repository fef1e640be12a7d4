#pragma once

#include "cli/arguments.h"
#include "platform/kube_api/options.h"

namespace gpuwitness::cli {

std::vector<std::string_view> kube_option_names();
Result<kube_api::ApiOptions> api_options(const Arguments& arguments);
Result<kube_api::Options> kube_options(const Arguments& arguments);

}  // namespace gpuwitness::cli
