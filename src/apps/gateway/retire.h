// Retiring a node: an operator says that a silent node is gone for good, which ends its alerts.
#pragma once

#include "apps/gateway/alerts/evidence.h"
#include "platform/net/exposition.h"

namespace gpuwitness::gateway {

constexpr std::string_view kRetireRoute = "/api/v1/retire";

struct RetireRequest {
  std::string node;  // as messages name it: "gpu-17", or "prod/gpu-17"
  std::string by;
  std::string note;

  std::string name() const { return node.substr(node.rfind('/') + 1); }
};

// Asks for every trace of nodes with that name. It blocks, and is thread-safe.
Answer find_node(const Prometheus& prometheus, const std::string& name);

// The retirements to record: one for each set of labels under which the node is known. It fails if the node is
// unknown, still reports, or could be one of several. `alerting_in` are the clusters of its alerts. Pure.
Result<std::vector<RetiredNode>> plan_retirement(const RetireRequest& request, const Answer& traces,
                                                 const std::vector<Cluster>& alerting_in,
                                                 const ClusterLabels& cluster_labels, Time now);

// The series from which the alert rules learn of them.
void write_retired(net::Exposition& out, const std::multimap<std::string, RetiredNode>& retired);

// For the command: asks the gateway at `url`, and blocks for its answer.
Result<> send_retirement(net::Url url, const std::string& token, const RetireRequest& request);

}  // namespace gpuwitness::gateway
