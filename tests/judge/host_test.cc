// The checks that take hours, or a full disk.
#include "fake_node.h"

namespace gpuwitness {
namespace {

constexpr double kGib = 1 << 30;

void look(FakeNode& node, const HostSnapshot& host, Duration length) {
  for (Duration spent = 0ms; spent < length; spent += 1min) {
    node.now = node.now + 1min;
    ASSERT_TRUE(node.tell(host));
  }
}

HostSnapshot with_errors(double corrected, double uncorrected) {
  return {.pcie = {{address(1), {address(1)}, corrected, uncorrected}}};
}

HostSnapshot with_port(bool up, double downed = 0, double errors = 0) {
  return {.ports = {{.device = "mlx5_0", .state = up ? "ACTIVE" : "DOWN", .times_downed = downed, .errors = errors}}};
}

HostSnapshot with_disk(double total_gib, double free_gib, double free_inodes = 1000) {
  return {.mounts = {{{.path = "/",
                       .key = "/",
                       .probe_status = Mount::ProbeStatus::kAnswered,
                       .total_bytes = total_gib * kGib,
                       .available_bytes = free_gib * kGib,
                       .inodes = 1000,
                       .free_inodes = free_inodes}}}};
}

TEST(PcieErrors, ATrickleIsNoFaultAndAFloodEndsAfterAQuietHour) {
  FakeNode node = FakeNode::running();
  for (int hour = 0; hour < 10; ++hour) look(node, with_errors(400.0 * hour, 0), 1h);
  EXPECT_EQ(node.open(), "");
  look(node, with_errors(9000, 0), 59min);
  EXPECT_EQ(node.open(), "pcie_error@1");
  look(node, with_errors(9000, 0), 3min);
  EXPECT_EQ(node.closed(), "pcie_error@1:observed");
}

TEST(PcieErrors, AnUncorrectedOneOutlastsARestartAndUnreadableCounters) {
  FakeNode node = FakeNode::running();
  look(node, with_errors(0, 0), 3h);
  look(node, with_errors(0, 1), 1min);
  node.restart_agent();
  look(node, with_errors(0, 1), 23h);
  look(node, {}, 2h);
  EXPECT_EQ(node.open(), "pcie_error@1");
  look(node, with_errors(0, 1), 1min);
  EXPECT_EQ(node.open(), "");
}

TEST(Ports, FlappingAndErrorsEndAfterAQuietHour) {
  for (const HostSnapshot& bad : {with_port(true, 3), with_port(true, 0, 100)}) {
    FakeNode node = FakeNode::running();
    look(node, with_port(true), 1min);
    look(node, bad, 59min);
    EXPECT_EQ(node.open(), "infiniband@node");
    look(node, bad, 3min);
    EXPECT_EQ(node.open(), "");
  }
}

TEST(Ports, OneWithoutACounterIsSeenToFlapAndAResetCounterIsNothing) {
  FakeNode node = FakeNode::running();
  look(node, with_port(true, 200, 9000), 1min);
  for (int i = 0; i < 3; ++i) {
    look(node, with_port(true), 1min);
    EXPECT_EQ(node.open(), "");
    look(node, with_port(false), 1min);
  }
  EXPECT_EQ(node.open(), "infiniband@node");
}

TEST(Ports, AfterABootItHasTimeToComeUp) {
  FakeNode node = FakeNode::running();
  look(node, with_port(true), 1min);
  node.reboot();
  look(node, with_port(false), 4min);
  EXPECT_EQ(node.open(), "");
  look(node, with_port(false), 3min);
  EXPECT_EQ(node.open(), "infiniband@node");
}

TEST(Disks, FullMeansLittleByShareAndBySize) {
  const std::pair<HostSnapshot, bool> cases[] = {{with_disk(100, 2), true},
                                                 {with_disk(100, 4), false},
                                                 {with_disk(30000, 300), false},
                                                 {with_disk(100, 50, 5), true}};
  for (const auto& [host, full] : cases) {
    FakeNode node = FakeNode::running();
    look(node, host, 5min);
    EXPECT_EQ(node.open(), full ? "storage@node" : "");
    EXPECT_EQ(node.in_service(), "yyy");
    look(node, {.mounts = {{{.path = "/", .key = "/"}}}}, 5min);
    EXPECT_EQ(node.closed(), "") << "a disk that was not asked is no good news";
    look(node, with_disk(100, 6), 1min);
    EXPECT_EQ(node.open(), "");
  }
}

TEST(Mounts, ASlowMomentIsNoFaultAndAHangEndsWithAnAnswerOrTheMount) {
  const auto nfs = [](Mount::ProbeStatus answer) {
    return HostSnapshot{.mounts = {{{.path = "/home", .type = "nfs4", .remote = true, .probe_status = answer}}}};
  };
  for (const HostSnapshot& end : {nfs(Mount::ProbeStatus::kAnswered), with_disk(100, 50)}) {
    FakeNode node = FakeNode::running();
    look(node, nfs(Mount::ProbeStatus::kHung), 2min);
    look(node, end, 1min);
    look(node, nfs(Mount::ProbeStatus::kHung), 2min);
    EXPECT_EQ(node.open(), "");
    look(node, nfs(Mount::ProbeStatus::kHung), 1min);
    look(node, {}, 1min);
    EXPECT_EQ(node.open(), "nfs@node");
    look(node, end, 1min);
    EXPECT_EQ(node.open(), "");
  }
}

}  // namespace
}  // namespace gpuwitness
