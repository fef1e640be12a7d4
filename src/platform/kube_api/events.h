// Posts Kubernetes Events, which kubectl describe shows.
#pragma once

#include "model/workload.h"
#include "platform/kube_api/api_client.h"

namespace gpuwitness::kube_api {

struct Event {
  std::string name;             // from event_name(), so that posting it twice does no harm
  std::optional<Workload> pod;  // otherwise it is the node's
  bool warning = true;
  std::string reason;
  std::string message;
  Time at{};
};

// The same `key` always gives the same name.
std::string event_name(std::string_view key);

// Blocks as ApiClient::call() does. It also succeeds if the Event exists already, or if its pod's namespace refuses it.
Result<> post_event(ApiClient& api, const Event& event, const std::string& node);

}  // namespace gpuwitness::kube_api
