#pragma once

#include <string>
#include <vector>

#include "core/result.h"
#include "core/time.h"

namespace gpuwitness::os {

struct Member {
  std::string path;
  std::string content;
};

Result<std::string> tar(const std::vector<Member>& members, Time at);

}  // namespace gpuwitness::os
