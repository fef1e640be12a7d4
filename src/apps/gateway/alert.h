// Alerts from Alertmanager and Nightingale, in one shape. Only their names and labels are used: a URL in a webhook is
// never fetched or shown.
#pragma once

#include <string>
#include <vector>

#include "alerting/notification.h"
#include "base/result.h"

namespace gpuwitness::gateway {

// All text is sanitized.
struct Alert {
  std::string name;
  std::string node;
  alerting::Subject subject;
  bool firing = true;
  Health severity = Health::kUnhealthy;
  Time starts{};
  std::optional<int> xid;
  std::string summary;
};

// One webhook's alerts.
struct Delivery {
  std::vector<Alert> alerts;
};

// `now` stands in for a start that is not given.
Result<Delivery> parse_alertmanager(std::string_view body, Time now);
Result<Delivery> parse_nightingale(std::string_view body, Time now);

}  // namespace gpuwitness::gateway
