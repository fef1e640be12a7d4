#include "fake_node.h"

namespace gpuwitness {
namespace {

void hold(FakeNode& node, const std::vector<std::pair<std::string, std::string>>& pods) {
  Allocations allocations;
  for (const auto& [pod, uuid] : pods) allocations.all.push_back({{"ml", pod, "main"}, uuid});
  ASSERT_TRUE(node.tell(allocations));
}

std::string hit(const FakeNode& node) {
  std::string pods;
  for (const Workload& one : node.only_incident().workloads) pods += one.pod;
  return pods;
}

TEST(Workloads, AnIncidentNamesAPodThatLeftOnlyAMomentAgo) {
  for (const auto& [ago, want] : {std::pair<Duration, std::string>(1min, "a"), {3min, ""}}) {
    FakeNode node = FakeNode::running();
    hold(node, {{"a", "GPU-1"}, {"b", "GPU-2"}});
    hold(node, {{"b", "GPU-2"}});
    node.wait(ago);
    node.log(xid(1, 119));
    EXPECT_EQ(hit(node), want);
  }
}

TEST(Workloads, OnASharedGpuThePodThatDiedIsNamedBesideTheSurvivor) {
  FakeNode node = FakeNode::running();
  hold(node, {{"a", "GPU-1"}});
  hold(node, {{"b", "GPU-1"}, {"c", "GPU-1"}});
  hold(node, {{"b", "GPU-1"}});
  node.log(xid(1, 119));
  EXPECT_EQ(hit(node), "bc");
}

TEST(Workloads, APodTooNewToBeKnownIsAddedAndALaterOneIsNot) {
  FakeNode node = FakeNode::running();
  node.log(xid(1, 119));
  hold(node, {{"a", "GPU-1"}});
  node.wait(1min);
  hold(node, {{"b", "GPU-1"}});
  EXPECT_EQ(hit(node), "a");
}

TEST(Workloads, AFaultWhileTheAgentWasAwayNamesWhoWasThere) {
  FakeNode node = FakeNode::running();
  hold(node, {{"a", "GPU-1"}});
  node.restart_agent();
  EXPECT_TRUE(node.gpu(1).workloads.empty()) << "a memory is not shown as the present";
  node.log(xid(1, 119));
  hold(node, {{"b", "GPU-1"}});
  EXPECT_EQ(hit(node), "a");
}

TEST(Workloads, ADemandForARebootHitsEveryone) {
  FakeNode node = FakeNode::running();
  hold(node, {{"a", "GPU-0"}, {"a", "GPU-1"}, {"b", "GPU-2"}});
  node.log(recovery(0, 0, 2));
  EXPECT_EQ(hit(node), "ab");
}

TEST(Workloads, MemoryIsLeftOverOnlyIfItLastsAndEveryPodIsPlaced) {
  FakeNode node = FakeNode::running();
  node.set(1, Field::kMemoryUsed, 9000.0);
  node.observe(3);
  EXPECT_FALSE(node.gpu(1).leftover_memory_mib) << "there is no scheduler";
  hold(node, {{"a", "MIG-unknown"}});
  node.observe(3);
  EXPECT_FALSE(node.gpu(1).leftover_memory_mib);
  hold(node, {});
  node.observe(2);
  EXPECT_FALSE(node.gpu(1).leftover_memory_mib);
  node.observe();
  EXPECT_EQ(node.gpu(1).leftover_memory_mib, 9000);
  EXPECT_EQ(node.in_service(), "yyy");
  hold(node, {{"a", "GPU-1"}});
  EXPECT_FALSE(node.gpu(1).leftover_memory_mib);
}

}  // namespace
}  // namespace gpuwitness
