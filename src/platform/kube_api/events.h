#pragma once

#include "model/workload.h"
#include "platform/kube_api/api_client.h"

namespace gpuwitness::kube_api {

struct Event {
  std::string name;             // the same news always has the same name, so sending it twice does no harm
  std::optional<Workload> pod;  // otherwise it is the node's
  bool warning = true;
  std::string reason;
  std::string message;
  Time at{};
};

std::string event_name(std::string_view news);
Result<> post_event(ApiClient& api, const Event& event, const std::string& node);

}  // namespace gpuwitness::kube_api
