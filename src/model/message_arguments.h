#pragma once

#include <map>
#include <string>

namespace gpuwitness {

// The values that fill the gaps of a message, by name, such as {"path", "/data"}. All are sanitized.
struct MessageArguments : std::map<std::string, std::string, std::less<>> {
  using map::map;
};

}  // namespace gpuwitness
