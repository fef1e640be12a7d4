#pragma once

#include <memory>
#include <optional>

#include "notify/links.h"
#include "os/http.h"
#include "os/url.h"

namespace gpuwitness::gateway {

// The data of the fleet's page. Prometheus is asked on threads of their own, and visitors share its answers, so
// neither a crowd nor a slow query holds up a card.
class FleetRoutes {
 public:
  FleetRoutes(const std::optional<os::Url>& prometheus, const notify::Pages& pages);
  ~FleetRoutes();

  // Whether the request is one of its own. It never blocks.
  bool take(const os::HttpRequest& request, const os::Respond& respond);

 private:
  class Desk;
  std::unique_ptr<Desk> fleet_;
  std::unique_ptr<Desk> losses_;
};

}  // namespace gpuwitness::gateway
