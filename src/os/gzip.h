#pragma once

#include <string>
#include <string_view>

namespace gpuwitness::os {

std::string gzip(std::string_view bytes);

}  // namespace gpuwitness::os
