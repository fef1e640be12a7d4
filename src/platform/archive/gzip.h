#pragma once

#include <string>
#include <string_view>

namespace gpuwitness::archive {

std::string gzip(std::string_view bytes);

}  // namespace gpuwitness::archive
