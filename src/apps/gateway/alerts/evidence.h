// Works out from a lookup's facts the evidence about one alert, for alerting::next(). Pure.
#pragma once

#include "apps/gateway/alerts/lookup.h"
#include "apps/gateway/alerts/tracked_alert.h"

namespace gpuwitness::gateway {

// A node that is no longer watched under its name.
struct RetiredNode {
  std::string node;
  Cluster cluster;
  alerting::Retirement retirement;
};

// A lookup's facts, by the name of the node.
struct SortedFacts {
  SortedFacts(Facts facts, const ClusterLabels& cluster_labels);

  Coverage current_coverage;
  Coverage dcgm_coverage;
  std::optional<Coverage> history_coverage;
  std::map<std::string, Namesakes> current;
  std::map<std::string, Namesakes> dcgm;
  std::map<std::string, Namesakes> history;
  std::map<std::string, Namesakes> traced;
  std::vector<RetiredNode> renamed;
  std::map<Cluster, std::vector<Sample>> owners;
};

struct Circumstances {
  Time now{};
  Duration repeat{};
  Duration store_lag{};
  const std::multimap<std::string, RetiredNode>& retired;  // by an operator
  bool node_is_broken = false;                             // another alert of this node is unhealthy
};

struct Examination {
  alerting::Evidence evidence;
  // The rest is for the notification. The selections refer to the facts.
  std::optional<alerting::Retirement> retirement;
  Selection agent;
  Selection dcgm;
  std::vector<Incident> node_incidents;
  bool has_no_agent = false;
};

// It also brings up to date what `tracked` remembers from Prometheus, and drops the firing rules that a newer sample
// contradicts, as no "resolved" comes for an alert that ends under a silence.
Examination examine(TrackedAlert& tracked, const SortedFacts& facts, const Circumstances& circumstances);

// Whether its GPU must be looked for by its UUID.
bool needs_tracing(const TrackedAlert& tracked);
// After a "resolved" the sender no longer repeats the alert. The gateway does so only where an agent said unhealthy.
bool is_reminder_due(const TrackedAlert& tracked, Duration repeat, Time now);

}  // namespace gpuwitness::gateway
