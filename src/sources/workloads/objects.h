// What is read of the API server's pods, ReplicaSets and ResourceSlices.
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

// Its texts are as the server sent them.
struct Metadata {
  std::string uid;
  std::optional<Owner> controller;
  std::optional<int> gpushare_index;
};

Result<Metadata> read_metadata(std::string_view object);

// Gives a function that adds the GPU of each device of a slice to `uuids`, by the device's name.
kube_api::ApiClient::Take slice_reader(std::map<std::string, std::string>& uuids);

}  // namespace gpuwitness::workloads
