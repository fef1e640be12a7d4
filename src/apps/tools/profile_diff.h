// `gpuwitness diff` of two profiles: whether two benchmarks ran under the same conditions. Pure.
#pragma once

#include "apps/tools/profile_file.h"

namespace gpuwitness::tools {

struct ProfileDifference {
  struct Item {
    std::string name;  // as in "the power limit"
    std::string from;
    std::string to;
  };

  bool comparable = true;
  std::vector<Item> differences;
  std::vector<std::string> unknown;  // the names of what one of the two, or both, do not record
};

// Both are documents that read_profile() accepts.
ProfileDifference compare_profiles(const Document& from, const Document& to);

}  // namespace gpuwitness::tools
