#pragma once

#include "cli/arguments.h"
#include "kube/options.h"

namespace gpuwitness::cli {

std::vector<std::string_view> kube_option_names();
Result<kube::ApiOptions> api_options(const Arguments& arguments);
Result<kube::Options> kube_options(const Arguments& arguments);

}  // namespace gpuwitness::cli
