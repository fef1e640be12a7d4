#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/remediate/device_taints.h"
#include "base/result.h"
#include "platform/kube_api/events.h"

namespace gpuwitness::remediate {

struct Pod {
  std::string namespace_name;
  std::string name;
  std::string uid;
  bool terminating = false;

  std::string full_name() const { return namespace_name + "/" + name; }
};

enum class TestResult : uint8_t { kRunning, kPassed, kFailed };

// All that the controller reads of a cluster, and does to it. KubeCluster is the real one, and the tests have a fake.
// Every call may block. Only the controller's thread calls it.
class Cluster {
 public:
  virtual ~Cluster() = default;

  // Acquires or renews the Lease where that is due. True if it is ours for long enough to begin one more change.
  virtual Result<bool> hold_lease() = 0;

  virtual Result<std::vector<Node>> list_nodes() = 0;
  // Writes the fields that node_patch() names, and updates `node.resource_version`. It fails with ErrorCode::kConflict
  // if the Node has changed since it was read, or is gone.
  virtual Result<> write_node(Node& node) = 0;
  virtual Result<> post_event(const Node& node, const kube_api::Event& event) = 0;

  // The pods that must leave before a reboot.
  virtual Result<std::vector<Pod>> pods_to_evict(const Node& node, Time now) = 0;
  // Gives the server's reason if it refuses, as for a disruption budget. It never deletes a pod.
  virtual Result<std::optional<std::string>> evict(const Pod& pod) = 0;

  // Runs --reboot-command for the node.
  virtual Result<> run_reboot_command(const Node& node) = 0;
  // Starts the site's test Job on the node if this step has none yet, and says how it is doing.
  virtual Result<TestResult> run_test(const Node& node) = 0;

  virtual Result<std::vector<kube_api::DraDevice>> dra_devices(const Node& node) = 0;
  // Only those that a controller has made.
  virtual Result<std::vector<TaintRule>> list_taint_rules() = 0;
  // These two follow a list_taint_rules() that worked. It is no error if the rule is there, or gone, already.
  virtual Result<> add_taint_rule(const TaintRule& rule) = 0;
  virtual Result<> remove_taint_rule(const TaintRule& rule) = 0;
};

}  // namespace gpuwitness::remediate
