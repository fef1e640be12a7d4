// The fuzz targets. Each gives its input to one of the program's parsers, and then uses the result as the program does.
// A target throws or crashes when it finds a bug. They share one input file, so only one thread may run them.
#pragma once

#include <span>
#include <string_view>

namespace gpuwitness::fuzz {

struct Target {
  std::string_view name;  // also that of its folder in corpus/
  void (*run)(std::string_view input);
};

std::span<const Target> targets();

}  // namespace gpuwitness::fuzz
