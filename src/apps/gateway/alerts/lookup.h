// What the gateway asks Prometheus about the nodes that have alerts.
#pragma once

#include "apps/gateway/prometheus/client.h"

namespace gpuwitness::gateway {

struct Lookup {
  std::vector<std::string> nodes;
  std::vector<std::string> uuids;     // of GPUs whose node an alert may not call by the agent's name
  bool wants_impact = false;          // a notification is likely to list pods
  bool wants_dcgm = false;            // an alert rests on dcgm-exporter's readings
  std::optional<Duration> look_back;  // for how incidents ended; such a lookup is about one node
};

// Names of the parts of an answer that are no metric.
constexpr std::string_view kSampledAt = "sampled_at";  // the time of the newest sample of a health series
constexpr std::string_view kPowerMoves = "DCGM_power_moves";
constexpr std::string_view kOwnersPods = "owners_pods";
constexpr std::string_view kDcgmPod = "dcgm_pod";

struct Facts {
  Answer current;                 // the agents' series
  Answer dcgm;                    // dcgm-exporter's, if they were needed
  std::optional<Answer> history;  // the last sample of each series about incidents
  // These only add detail, and are empty if their query failed.
  std::vector<Sample> traced;  // gpuwitness_gpu_info of the last day, for `uuids`
  std::vector<Sample> owners;  // the pods of the whole fleet, in the namespaces that the nodes have
};

// The number of queries does not depend on the number of nodes. It blocks for them, and is thread-safe.
Facts look_up(const Prometheus& prometheus, Lookup lookup);

}  // namespace gpuwitness::gateway
