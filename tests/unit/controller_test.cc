#include "apps/remediate/controller.h"

#include <gmock/gmock.h>

#include <map>

namespace gpuwitness::remediate {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A cluster in memory. As the real server does, it refuses a write that is based on an old version of a Node.
struct FakeCluster : Cluster {
  Result<bool> hold_lease() override { return lease; }

  Result<std::vector<Node>> list_nodes() override {
    if (!list_result) return propagate(list_result);
    std::vector<Node> list;
    list.reserve(nodes.size());
    for (const auto& [name, node] : nodes) list.push_back(node);
    if (after_list) after_list();
    return list;
  }

  Result<> write_node(Node& node) override {
    if (!write_result) return write_result;
    if (node.name == unwritable) return fail("a webhook is down");
    if (nodes.at(node.name).resource_version != node.resource_version) return fail(ErrorCode::kConflict, "changed");
    node.resource_version += "+";
    nodes[node.name] = node;
    return {};
  }

  Result<> post_event(const Node& node, const kube_api::Event& event) override {
    if (event_result) events.push_back(node.name + " " + event.reason);
    return event_result;
  }

  Result<std::vector<Pod>> pods_to_evict(const Node& node, Time /*now*/) override { return pods[node.name]; }

  Result<std::optional<std::string>> evict(const Pod& pod) override {
    if (eviction_refusal) return eviction_refusal;
    for (auto& [node, list] : pods) std::erase_if(list, [&](const Pod& other) { return other.uid == pod.uid; });
    return std::nullopt;
  }

  Result<> run_reboot_command(const Node& node) override {
    reboots.push_back(node.name);
    return reboot_result;
  }

  Result<TestResult> run_test(const Node& /*node*/) override { return test_result; }

  Result<std::vector<kube_api::DraDevice>> dra_devices(const Node& node) override { return devices[node.name]; }
  Result<std::vector<TaintRule>> list_taint_rules() override { return taints; }

  Result<> add_taint_rule(const TaintRule& rule) override {
    if (rule.node == unwritable) return fail("a webhook is down");
    taints.emplace_back(rule).created = nodes.at(rule.node).agent.heartbeat.value_or(Time());
    return {};
  }

  Result<> remove_taint_rule(const TaintRule& rule) override {
    std::erase(taints, rule);
    return {};
  }

  std::map<std::string, Node> nodes;
  std::map<std::string, std::vector<kube_api::DraDevice>> devices;  // by node
  std::vector<TaintRule> taints;
  std::map<std::string, std::vector<Pod>> pods;  // by node
  std::vector<std::string> events;               // "NODE REASON"
  std::vector<std::string> reboots;

  Result<bool> lease = true;
  Result<> list_result;
  Result<> write_result;
  Result<> event_result;
  Result<> reboot_result;
  Result<TestResult> test_result = TestResult::kRunning;
  std::optional<std::string> eviction_refusal;
  std::string unwritable;  // a node
  std::function<void()> after_list;
};

class ControllerTest : public testing::Test {
 protected:
  Node& node(const std::string& name) { return cluster.nodes.at(name); }

  // The node has one pod, and a fault that is old enough to act on.
  void break_node(const std::string& name, Action action = Action::kReboot) {
    cluster.nodes.try_emplace(name, Node{.name = name, .boot = "first", .ready = true});
    node(name).agent = {.present = true, .required_action = action, .required_since = now - 1min, .heartbeat = now};
    cluster.pods[name] = {{"ml", "train", name + "-pod"}};
  }

  void repair(const std::string& name) {
    node(name).boot += "+";
    node(name).agent = {.present = true, .all_conditions_false = true, .heartbeat = now};
  }

  Overview run_round(Duration elapsed = 15s) {
    now += elapsed;
    for (auto& [name, stored] : cluster.nodes) {
      if (!agents_are_silent) stored.agent.heartbeat = now;
    }
    return controller.run_round();
  }

  // Runs a round, and gives the step that is then stored on the node; empty without a remediation.
  std::string_view step_after_round(const std::string& name, Duration elapsed = 15s) {
    run_round(elapsed);
    return step(name);
  }

  std::string_view step(const std::string& node_name) {
    return node(node_name).remediation ? name(node(node_name).remediation->step) : "";
  }

  void bring_to_reboot(const std::string& name) {
    break_node(name);
    ASSERT_EQ(step_after_round(name), "draining");
    ASSERT_EQ(step_after_round(name), "draining");  // it evicts the pod
    ASSERT_EQ(step_after_round(name), "rebooting");
  }

  Time now = Time() + 1000h;
  bool agents_are_silent = false;
  Options options{.act = true};
  FakeCluster cluster;
  Controller controller{options, cluster, [this] { return now; }};
};

TEST_F(ControllerTest, TakesANodeThroughAWholeRemediation) {
  options.reboot_command = {"reboot-node"};
  options.test_job = "burn-in";
  break_node("a");
  node("a").agent.required_since = now;
  EXPECT_EQ(step_after_round("a", 59s), "");
  EXPECT_EQ(step_after_round("a", 1s), "draining");
  EXPECT_TRUE(node("a").unschedulable);
  EXPECT_EQ(step_after_round("a"), "draining");
  EXPECT_THAT(cluster.pods["a"], IsEmpty());
  EXPECT_EQ(step_after_round("a"), "rebooting");
  run_round();
  run_round();
  EXPECT_THAT(cluster.reboots, ElementsAre("a"));
  repair("a");
  node("a").ready = false;
  EXPECT_EQ(step_after_round("a"), "rebooting");
  node("a").ready = true;
  EXPECT_EQ(step_after_round("a"), "testing");
  EXPECT_EQ(step_after_round("a"), "testing");
  EXPECT_TRUE(node("a").unschedulable);
  cluster.test_result = TestResult::kPassed;
  EXPECT_EQ(step_after_round("a"), "");
  EXPECT_FALSE(node("a").unschedulable);
  EXPECT_THAT(cluster.events,
              ElementsAre("a GpuNodeCordoned", "a GpuNodeRebooting", "a GpuNodeTesting", "a GpuNodeReturned"));
}

TEST_F(ControllerTest, ChangesNothingInADryRunOrWithoutTheLease) {
  break_node("a");
  cluster.lease = false;
  EXPECT_FALSE(run_round().leading);
  options.act = false;
  EXPECT_EQ(run_round().steps.at(0).step, std::nullopt);
  EXPECT_EQ(node("a").resource_version, "");
  EXPECT_THAT(cluster.events, IsEmpty());
}

TEST_F(ControllerTest, GivesTheBudgetToTheOldestFault) {
  break_node("a");
  break_node("b");
  node("b").agent.required_since -= 1h;
  EXPECT_EQ(step_after_round("b"), "draining");
  EXPECT_EQ(step_after_round("a"), "");
  repair("b");
  EXPECT_EQ(step_after_round("b"), "");
  EXPECT_EQ(step_after_round("a"), "draining");
}

TEST_F(ControllerTest, AStuckNodeUsesTheBudgetAndAParkedOneDoesNot) {
  bring_to_reboot("a");
  break_node("b");
  EXPECT_EQ(step_after_round("a", 3h), "stuck");
  EXPECT_EQ(step_after_round("b"), "");
  node("a").has_inspection_label = true;
  EXPECT_EQ(step_after_round("a"), "inspection");
  EXPECT_EQ(step_after_round("b"), "draining");
}

TEST_F(ControllerTest, TheBreakerStopsEverythingButAReturn) {
  bring_to_reboot("a");
  options.budget = 10;
  for (const char* name : {"b", "c", "d"}) break_node(name);
  EXPECT_TRUE(run_round().breaker_open);
  EXPECT_EQ(step("a"), "draining");  // which withdraws the request to kured
  cluster.pods["a"] = {{"ml", "late", "late"}};
  run_round();
  EXPECT_EQ(cluster.pods["a"].size(), 1);
  repair("a");
  EXPECT_TRUE(run_round().breaker_open);
  EXPECT_FALSE(node("a").unschedulable);
  EXPECT_EQ(step("b"), "");
  repair("d");
  EXPECT_FALSE(run_round().breaker_open);
  EXPECT_EQ(step("b"), "draining");
}

TEST_F(ControllerTest, TheBreakerNeedsMoreThanItsShareOfTheFleet) {
  options.breaker_percent = 75;
  for (const char* name : {"a", "b", "c", "d"}) break_node(name);
  EXPECT_TRUE(run_round().breaker_open);
  repair("d");
  EXPECT_FALSE(run_round().breaker_open);
}

TEST_F(ControllerTest, AConflictIsNoProblemAndIsTriedAgain) {
  break_node("a");
  break_node("b");
  cluster.after_list = [&] { node("a").resource_version += "x"; };
  EXPECT_EQ(run_round().problem, "");
  EXPECT_EQ(step("a"), "");
  EXPECT_EQ(step("b"), "");
  EXPECT_THAT(cluster.events, IsEmpty());
  cluster.after_list = nullptr;
  EXPECT_EQ(step_after_round("a"), "draining");
}

TEST_F(ControllerTest, StopsActingWhenItLosesTheLeaseWithinARound) {
  options.budget = 2;
  break_node("a");
  run_round();
  break_node("b");
  cluster.after_list = [&] { cluster.lease = false; };
  EXPECT_EQ(run_round().problem, "");
  EXPECT_EQ(cluster.pods["a"].size(), 1);
  EXPECT_EQ(step("b"), "");
}

TEST_F(ControllerTest, AFailingApiIsReportedAndIsNoEmptyFleet) {
  break_node("a");
  cluster.write_result = fail("cannot write");
  EXPECT_EQ(run_round().problem, "a: cannot write");
  cluster.write_result = {};
  EXPECT_EQ(run_round().problem, "");
  cluster.list_result = fail("cannot list");
  EXPECT_EQ(run_round().problem, "cannot list");
  cluster.lease = fail("cannot renew");
  const Overview overview = run_round();
  EXPECT_EQ(overview.problem, "cannot renew");
  EXPECT_EQ(overview.steps.at(0).step, Step::kDraining);
}

TEST_F(ControllerTest, AnEventThatFailsHoldsUpNoStepAndIsPostedLater) {
  cluster.event_result = fail("forbidden");
  bring_to_reboot("a");
  cluster.event_result = {};
  run_round();
  run_round();
  EXPECT_THAT(cluster.events, ElementsAre("a GpuNodeRebooting"));
}

TEST_F(ControllerTest, NeverForcesAPodOut) {
  break_node("a");
  cluster.eviction_refusal = "a disruption budget";
  for (int i = 0; i < 3; ++i) EXPECT_EQ(step_after_round("a"), "draining");
  EXPECT_EQ(step_after_round("a", 30min), "stuck");
  EXPECT_THAT(cluster.events, ElementsAre("a GpuNodeCordoned", "a GpuNodeDrainWaits", "a GpuNodeStuck"));
}

TEST_F(ControllerTest, EvictsNothingOnTheWordOfASilentAgent) {
  break_node("a");
  run_round();
  agents_are_silent = true;
  EXPECT_EQ(step_after_round("a", 10min), "draining");
  EXPECT_EQ(step_after_round("a", 21min), "stuck");
  EXPECT_EQ(cluster.pods["a"].size(), 1);
}

TEST_F(ControllerTest, AFailedRebootCommandLeavesTheNodeStuck) {
  options.reboot_command = {"reboot-node"};
  cluster.reboot_result = fail("no route");
  bring_to_reboot("a");
  EXPECT_EQ(step_after_round("a"), "stuck");
  EXPECT_THAT(node("a").remediation->message, HasSubstr("no route"));
}

TEST_F(ControllerTest, BrokenHardwareIsDrainedAndWaitsForItsLabelToGo) {
  options.reboot_command = {"reboot-node"};
  break_node("a", Action::kInspectHardware);
  for (int i = 0; i < 5; ++i) run_round();
  EXPECT_THAT(cluster.pods["a"], IsEmpty());
  EXPECT_THAT(cluster.reboots, IsEmpty());
  repair("a");
  EXPECT_EQ(step_after_round("a"), "inspection");
  node("a").has_inspection_label = false;
  EXPECT_EQ(step_after_round("a"), "");
}

TEST_F(ControllerTest, ATestThatFailsOrCannotRunParksTheNode) {
  options.test_job = "burn-in";
  bring_to_reboot("a");
  repair("a");
  cluster.test_result = TestResult::kFailed;
  EXPECT_EQ(step_after_round("a"), "testing");
  EXPECT_EQ(step_after_round("a"), "inspection");
  node("a").has_inspection_label = false;
  cluster.test_result = fail("no such CronJob");
  EXPECT_EQ(step_after_round("a"), "testing");
  EXPECT_EQ(run_round().problem, "a: no such CronJob");
  EXPECT_EQ(step_after_round("a", 30min), "inspection");
}

TEST_F(ControllerTest, ParksANodeThatFailsAfterThreeReturnsInADay) {
  for (int i = 0; i < 3; ++i) {
    bring_to_reboot("a");
    repair("a");
    EXPECT_EQ(step_after_round("a"), "");
  }
  break_node("a");
  run_round();
  EXPECT_EQ(step_after_round("a"), "inspection");
}

TEST_F(ControllerTest, LeavesSomeoneElsesCordon) {
  break_node("a");
  node("a").unschedulable = true;
  run_round();
  repair("a");
  EXPECT_EQ(step_after_round("a"), "");
  EXPECT_TRUE(node("a").unschedulable);
}

TEST_F(ControllerTest, ReleasesANodeThatSomeoneUncordonsOrExcludes) {
  bring_to_reboot("a");
  node("a").unschedulable = false;
  EXPECT_EQ(step_after_round("a"), "released");
  bring_to_reboot("b");
  node("b").excluded = true;
  EXPECT_EQ(step_after_round("b"), "released");
  repair("a");
  repair("b");
  node("b").excluded = false;
  EXPECT_EQ(step_after_round("a"), "");
  EXPECT_TRUE(node("b").unschedulable);
}

TEST_F(ControllerTest, ANodeThatCannotBeCordonedLeavesTheBudgetToAnother) {
  break_node("a");
  break_node("b");
  cluster.unwritable = "a";
  const Overview first = run_round();
  EXPECT_EQ(first.problem, "a: a webhook is down");
  EXPECT_FALSE(first.steps.at(0).step);
  EXPECT_EQ(step_after_round("b"), "draining");
}

TEST_F(ControllerTest, AWrongClockIsToldOfAndAllowedFor) {
  agents_are_silent = true;
  for (const Duration behind : {Duration(11min), Duration(90s), Duration(-1h)}) {
    cluster = {};
    run_round();
    cluster.nodes["a"] = {.name = "a", .ready = true, .agent = {.present = true, .heartbeat = now - behind}};
    run_round();
    now += 5s;
    break_node("a");
    node("a").agent.required_since = now - behind;
    node("a").agent.heartbeat = now - behind;
    EXPECT_EQ(step_after_round("a", 5s), "");
    EXPECT_THAT(cluster.events, ElementsAre("a GpuNodeClockWrong"));
    EXPECT_EQ(step_after_round("a", 70s), "draining");
  }
}

class TaintTest : public ControllerTest {
 protected:
  TaintTest() {
    options.budget = 0;
    options.device_taint = TaintEffect::kNoSchedule;
  }

  // Its first GPU has failed, and has two MIG devices.
  void break_gpu(const std::string& name) {
    break_node(name);
    node(name).out_of_service = {{"0000:01:00.0", "GPU-" + name, /*failed=*/true}};
    cluster.devices[name] = {{.pool = name, .name = "mig-0", .gpu_uuid = "GPU-" + name, .pci = "0000:01:00.0"},
                             {.pool = name, .name = "mig-1", .gpu_uuid = "GPU-" + name},
                             {.pool = name, .name = "gpu-1", .gpu_uuid = "GPU-other"}};
  }

  // "POOL DEVICE EFFECT" of each.
  std::vector<std::string> taints_after_round(Duration elapsed = 15s) {
    run_round(elapsed);
    std::vector<std::string> taints;
    taints.reserve(cluster.taints.size());
    for (const TaintRule& rule : cluster.taints)
      taints.push_back(fmt::format("{} {} {}", rule.pool, rule.device, name(rule.effect)));
    return taints;
  }
};

TEST_F(TaintTest, TaintsEachDeviceOfAFailedGpuUntilItReturns) {
  break_gpu("a");
  options.act = false;
  EXPECT_THAT(taints_after_round(), IsEmpty());
  options.act = true;
  EXPECT_THAT(taints_after_round(), ElementsAre("a mig-0 NoSchedule", "a mig-1 NoSchedule"));
  EXPECT_FALSE(node("a").unschedulable);

  cluster.devices.clear();  // its DRA driver restarts, and its agent falls silent
  agents_are_silent = true;
  EXPECT_EQ(taints_after_round(1h).size(), 2);
  node("a").out_of_service.clear();
  EXPECT_EQ(taints_after_round().size(), 2) << "a list that was removed is no repair";
  repair("a");
  EXPECT_THAT(taints_after_round(), IsEmpty());
}

TEST_F(TaintTest, FollowsANameThatGoesToAnotherGpuAndANodeThatIsDeleted) {
  break_gpu("a");
  run_round();
  cluster.devices["a"] = {{.pool = "a", .name = "mig-0", .gpu_uuid = "GPU-other"},
                          {.pool = "a", .name = "gpu-1", .gpu_uuid = "GPU-a"}};
  EXPECT_THAT(taints_after_round(), ElementsAre("a mig-1 NoSchedule", "a gpu-1 NoSchedule"));
  cluster.nodes.clear();
  EXPECT_THAT(taints_after_round(), IsEmpty());
}

TEST_F(TaintTest, EvictsOnlyForAFaultThatHasSettled) {
  options.device_taint = TaintEffect::kNoExecute;
  break_gpu("a");
  node("a").out_of_service[0].uuid = "";  // so it is known by its address
  run_round();                            // the node's condition is old, and this GPU's fault may be new
  EXPECT_THAT(taints_after_round(59s), ElementsAre("a mig-0 NoSchedule"));
  EXPECT_THAT(taints_after_round(1s), ElementsAre("a mig-0 NoSchedule", "a mig-0 NoExecute"));
  node("a").out_of_service[0].failed = false;
  EXPECT_THAT(taints_after_round(), ElementsAre("a mig-0 NoSchedule"));
}

TEST_F(TaintTest, TheBreakerStopsNewTaintsButForHolds) {
  for (const char* name : {"a", "b", "c", "held"}) break_gpu(name);
  node("held").out_of_service[0].failed = false;
  EXPECT_THAT(taints_after_round(), ElementsAre("held mig-0 NoSchedule", "held mig-1 NoSchedule"));
}

TEST_F(TaintTest, OldFaultsDoNotOpenTheBreakerAndAnOpenOneLetsRulesFollowTheirGpu) {
  for (const char* name : {"a", "b", "c"}) {
    break_gpu(name);
    run_round();
    EXPECT_FALSE(run_round(24h).breaker_open);
  }
  EXPECT_EQ(cluster.taints.size(), 6);
  for (const char* name : {"d", "e", "f"}) break_gpu(name);
  cluster.devices["a"] = {{.pool = "a", .name = "gpu-1", .gpu_uuid = "GPU-a"}};
  EXPECT_TRUE(run_round().breaker_open);
  EXPECT_THAT(taints_after_round(), testing::Contains("a gpu-1 NoSchedule"));
  EXPECT_EQ(cluster.taints.size(), 7);
}

TEST_F(TaintTest, ANewFaultOnATaintedNodeCountsTowardsTheBreaker) {
  for (const char* name : {"a", "b", "c"}) {
    break_gpu(name);
    run_round();
    EXPECT_FALSE(run_round(24h).breaker_open);
  }
  for (const char* name : {"a", "b", "c"}) node(name).out_of_service.push_back({.pci = "0000:21:00.0", .failed = true});
  EXPECT_TRUE(run_round().breaker_open);
}

TEST_F(ControllerTest, AClockThatWasSetRightDelaysNothing) {
  break_node("a");
  node("a").agent.required_since = now + 8h;
  EXPECT_EQ(step_after_round("a"), "");
  EXPECT_EQ(step_after_round("a", 1min), "draining");
}

TEST_F(TaintTest, OneNodesRefusalHoldsUpNoOther) {
  break_gpu("a");
  break_gpu("b");
  cluster.unwritable = "a";
  EXPECT_THAT(run_round().problem, HasSubstr("a: a webhook is down"));
  EXPECT_THAT(taints_after_round(), ElementsAre("b mig-0 NoSchedule", "b mig-1 NoSchedule"));
}

}  // namespace
}  // namespace gpuwitness::remediate
