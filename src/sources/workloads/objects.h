// Reads the JSON of the API server's pods, ReplicaSets and ResourceSlices.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/result.h"
#include "platform/kube_api/api_client.h"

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

// Gives a visitor of ResourceSlices. For each device, it stores the UUID of its GPU in `uuids` under the device's name.
kube_api::ApiClient::JsonVisitor slice_reader(std::map<std::string, std::string>& uuids);

}  // namespace gpuwitness::workloads
