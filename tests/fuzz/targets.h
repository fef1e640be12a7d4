// Every parser of ours, and what is done with its result. A target throws or crashes on a fault.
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
