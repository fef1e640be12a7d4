// Reads the JSON of the API server's pods and ReplicaSets.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"

namespace gpuwitness::workloads {

struct Owner {
  std::string kind;
  std::string name;
};

// Its strings are not sanitized.
struct Metadata {
  std::string uid;
  std::optional<Owner> controller;
  std::optional<int> gpushare_index;
};

Result<Metadata> read_metadata(std::string_view object);

}  // namespace gpuwitness::workloads
