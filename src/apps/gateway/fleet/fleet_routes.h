#pragma once

#include <memory>
#include <optional>

#include "alerting/links.h"
#include "apps/gateway/prometheus/client.h"

namespace gpuwitness::gateway {

// The data of the fleet's page. Prometheus is asked on threads of their own, and visitors share its answers, so
// neither a crowd nor a slow query holds up a notification.
class FleetRoutes {
 public:
  FleetRoutes(const std::optional<Prometheus>& prometheus, const alerting::Pages& pages);
  ~FleetRoutes();

  // Whether the request is one of its own. It never blocks.
  bool take(const net::HttpRequest& request, const net::Respond& respond);

 private:
  class CachedQuery;
  std::unique_ptr<CachedQuery> overview_;
  std::unique_ptr<CachedQuery> fleet_;
  std::unique_ptr<CachedQuery> losses_;
};

}  // namespace gpuwitness::gateway
