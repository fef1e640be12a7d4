#pragma once

#include <string>
#include <string_view>

namespace gpuwitness::archive {

// Compresses for speed rather than size. Thread-safe.
std::string gzip(std::string_view bytes);

}  // namespace gpuwitness::archive
