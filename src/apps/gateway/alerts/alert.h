// Alerts from Alertmanager and Nightingale, in one shape. Only their names and labels are used: a URL in a webhook is
// never fetched or shown.
#pragma once

#include <string>
#include <vector>

#include "alerting/notification.h"
#include "apps/gateway/prometheus/cluster.h"

namespace gpuwitness::gateway {

// All text is sanitized.
struct Alert {
  std::string name;
  std::string node;  // empty if it is about none
  alerting::Subject subject;
  bool firing = true;
  Health severity = Health::kUnhealthy;
  Time starts{};
  std::optional<int> xid;
  std::string summary;
  Cluster cluster;
  bool drill = false;
  std::string fingerprint;  // of all its labels
};

// What an alert's rule reads, which decides what can show that its trouble is over.
enum class Basis : uint8_t {
  kAgentHealth,   // an agent's health series; all such rules about one subject make one alert
  kAgentSilence,  // the lack of an agent's series
  kDcgmReadings,  // dcgm-exporter's readings, which stand still or are gone
  kDcgmFault,     // a fault that dcgm-exporter has shown
  kForeign,       // someone else's rule about a node or GPU
  kNotHealth,     // anything else, such as our controller, or a rule that names no node
};
Basis basis_of(const Alert& alert);

// One webhook's alerts.
struct Delivery {
  std::vector<Alert> alerts;
  std::vector<std::string> channels;  // from ?to=, sorted; empty for all
  std::string sender;                 // tells one Alertmanager from another
  bool announces_change = false;      // the sender says that this is not its own reminder
};

// The name under which the gateway tracks an alert of this delivery. Each choice of channels has alerts of its own.
std::string key_of(const Alert& alert, const Delivery& delivery);

// `now` stands in for a start that is not given. Heartbeats, such as Watchdog, are left out.
Result<Delivery> parse_alertmanager(std::string_view body, const ClusterLabels& cluster_labels, Time now);
Result<Delivery> parse_nightingale(std::string_view body, const ClusterLabels& cluster_labels, Time now);

}  // namespace gpuwitness::gateway
