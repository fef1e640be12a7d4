#pragma once

#include "apps/remediate/cluster.h"
#include "apps/remediate/lease.h"
#include "apps/remediate/options.h"

namespace gpuwitness::remediate {

// A real cluster, through its API server. A request blocks for up to ten seconds, and the reboot command for thirty.
// `options` must outlive it. Not thread-safe.
class KubeCluster final : public Cluster {
 public:
  explicit KubeCluster(const Options& options)
      : options_(options), api_(options.api), event_api_(options.api), lease_(options) {}
  ~KubeCluster() override { lease_.release(); }

  Result<bool> hold_lease() override { return lease_.hold(); }
  Result<std::vector<Node>> list_nodes() override;
  Result<> write_node(Node& node) override;
  Result<> post_event(const Node& node, const kube_api::Event& event) override;
  Result<std::vector<Pod>> pods_to_evict(const Node& node, Time now) override;
  Result<std::optional<std::string>> evict(const Pod& pod) override;
  Result<> run_reboot_command(const Node& node) override;
  Result<TestResult> run_test(const Node& node) override;
  Result<std::vector<kube_api::DraDevice>> dra_devices(const Node& node) override {
    return slices_.devices_of(api_, node.name);
  }
  Result<std::vector<TaintRule>> list_taint_rules() override;
  Result<> add_taint_rule(const TaintRule& rule) override;
  Result<> remove_taint_rule(const TaintRule& rule) override;

 private:
  Result<> start_test(const std::string& batch_path, const std::string& job_name, const Node& node);

  const Options& options_;
  kube_api::ApiClient api_;
  kube_api::ApiClient event_api_;  // backs off by itself, so that refused Events hold up no step
  Lease lease_;
  kube_api::ResourceSlices slices_;
  kube_api::DraResource taint_rules_{
      "devicetaintrules", "turn on its feature gate DRADeviceTaints and that API, or leave out --device-taint"};
};

// Throws where the JSON has another shape.
TaintRule read_taint_rule(const nlohmann::ordered_json& json);

}  // namespace gpuwitness::remediate
