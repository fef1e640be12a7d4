#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace gpuwitness::archive {

struct Member {
  std::string path;
  std::string content;
};

// Makes a tar archive in memory, with `at` as the time of each member. Thread-safe.
Result<std::string> tar(const std::vector<Member>& members, Time at);

}  // namespace gpuwitness::archive
