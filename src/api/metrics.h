#pragma once

#include <string>

#include "api/view.h"

namespace gpuwitness::api {

std::string render_metrics(const View& view);

}  // namespace gpuwitness::api
