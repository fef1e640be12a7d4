// Holds, acknowledgements, load tests, and the policy for kinds.
#include "fake_node.h"

namespace gpuwitness {
namespace {

void use_policy(FakeNode& node, std::string_view text) {
  node.settings.policy = catalog::read_policy(parse_document(text).value()).value();
}

void pass(FakeNode& node, int gpu, Duration age = 1ms) {
  ASSERT_TRUE(node.tell(LoadTest{.age = age, .passed = {address(gpu)}}));
}

TEST(Hold, OutlastsARebootFollowsItsCardAndAsksForNothing) {
  FakeNode node = FakeNode::running();
  ASSERT_TRUE(node.tell(HoldGpus{{.gpu = "1", .note = "suspect", .by = "alice"}}));
  EXPECT_FALSE(node.tell(SetHealthy{.all = true}));
  node.reboot();
  node.plug(1, "GPU-2");
  node.plug(2, "GPU-1");
  node.observe();
  const Report report = node.report();
  EXPECT_EQ(node.in_service(), "yyn");
  EXPECT_EQ(std::tuple(report.health, report.required_action, report.reboot_required, report.certain),
            std::tuple(Health::kHealthy, Action::kNone, false, true));
  node.reboot();
  node.plug(2, "GPU-new");
  node.observe();
  EXPECT_EQ(node.in_service(), "yyn");
  ASSERT_TRUE(node.tell(ReleaseGpus{.gpu = "2"}));
  EXPECT_EQ(node.in_service(), "yyy");
}

TEST(Hold, OfAllRunsOutAndLeavesAnothersHoldAlone) {
  FakeNode node = FakeNode::running();
  ASSERT_TRUE(node.tell(HoldGpus{{.gpu = "1", .note = "suspect"}}));
  ASSERT_TRUE(node.tell(HoldGpus{{.all = true, .note = "cables"}, 1h}));
  node.wait(59min);
  EXPECT_EQ(node.in_service(), "nnn");
  node.wait(2min);
  EXPECT_EQ(node.in_service(), "yny");
  ASSERT_TRUE(node.tell(ReleaseGpus{.all = true}));
  EXPECT_EQ(node.in_service(), "yny");
}

TEST(Hold, OfOneGpuOutlastsTheReleaseOfTheNode) {
  FakeNode node = FakeNode::running();
  ASSERT_TRUE(node.tell(HoldGpus{{.gpu = "1", .note = "suspect"}}));
  ASSERT_TRUE(node.tell(HoldGpus{{.all = true, .note = "cables"}}));
  ASSERT_TRUE(node.tell(HoldGpus{{.gpu = "2", .note = "a bent pin"}}));
  node.restart_agent();
  ASSERT_TRUE(node.tell(ReleaseGpus{.all = true}));
  EXPECT_EQ(node.in_service(), "ynn");
  ASSERT_TRUE(node.tell(ReleaseGpus{.all = true}));
  EXPECT_EQ(node.in_service(), "yyy");
}

TEST(Hold, OfTheOnlyGpuOutlastsTheReleaseOfTheNode) {
  FakeNode node = FakeNode::running(1);
  ASSERT_TRUE(node.tell(HoldGpus{{.gpu = "0", .note = "suspect"}}));
  ASSERT_TRUE(node.tell(HoldGpus{{.all = true, .note = "cables"}}));
  node.restart_agent();
  ASSERT_TRUE(node.tell(ReleaseGpus{.all = true}));
  EXPECT_EQ(node.in_service(), "n");
}

TEST(Ack, EndsWhenItRunsOutOrTheIncidentGetsWorse) {
  FakeNode node = FakeNode::running();
  node.set(1, Field::kRemapPending, true);
  node.observe();
  ASSERT_TRUE(node.tell(Acknowledge{{.gpu = "1"}, 1h}));
  node.restart_agent();
  node.wait(59min);
  EXPECT_TRUE(node.only_incident().ack);
  node.wait(2min);
  EXPECT_FALSE(node.only_incident().ack);
  ASSERT_TRUE(node.tell(Acknowledge{{.all = true}}));
  node.set(1, Field::kRemapFailed, true);
  node.observe();
  EXPECT_FALSE(node.only_incident().ack);
}

TEST(LoadTests, APassEndsOnlyAnEarlierFaultThatNeededAReset) {
  FakeNode node = FakeNode::running();
  node.log(xid(0, 48));
  node.log(xid(1, 79));
  node.wait(1min);
  node.log(xid(2, 48));
  node.wait(1min);
  for (int gpu = 0; gpu < 3; ++gpu) pass(node, gpu, 90s);
  node.observe();
  EXPECT_EQ(node.closed(), "Xid 48@0:verified");
  EXPECT_FALSE(node.gpu(0).untested_since);
}

TEST(LoadTests, AFailureOutlastsARebootUntilAPass) {
  FakeNode node = FakeNode::running();
  ASSERT_TRUE(node.tell(LoadTest{.failed = {{address(1), "wrong results"}}}));
  node.reboot();
  node.observe(3);
  EXPECT_EQ(node.in_service(), "yny");
  EXPECT_FALSE(node.report().reboot_required);
  pass(node, 1);
  EXPECT_EQ(node.closed(), "load_test@1:verified");
}

TEST(LoadTests, CopiesDisproveOnlyAFailureOfCopies) {
  FakeNode node = FakeNode::running();
  ASSERT_TRUE(node.tell(LoadTest{.failed = {{address(1), "wrong results"}}}));
  ASSERT_TRUE(node.tell(LoadTest{.failed = {{address(2), "a slow link"}}, .only_copied = true}));
  node.wait(1min);
  ASSERT_TRUE(node.tell(LoadTest{.age = 1ms, .passed = {address(1), address(2)}, .only_copied = true}));
  EXPECT_EQ(node.closed(), "load_test@2:verified");

  node.log(xid(0, 95));
  node.wait(1min);
  ASSERT_TRUE(node.tell(LoadTest{.age = 1ms, .passed = {address(0)}, .only_copied = true}));
  node.observe(4);
  EXPECT_FALSE(node.gpu(0).in_service);
}

TEST(LoadTests, ARepairedGpuIsUntestedUntilItWorksOrWithTheSettingPasses) {
  for (const bool requires_test : {false, true}) {
    FakeNode node = FakeNode::running();
    node.settings.requires_test = requires_test;
    node.log(xid(1, 79));
    node.reboot();
    node.observe(4);
    EXPECT_TRUE(node.gpu(1).untested_since);
    EXPECT_FALSE(node.gpu(0).untested_since);
    node.set(1, Field::kUtilization, 100.0);
    node.observe(3);
    pass(node, 1, 20s);  // it began before the repair was known
    EXPECT_EQ(node.gpu(1).untested_since.has_value(), requires_test);
    EXPECT_EQ(node.in_service(), requires_test ? "yny" : "yyy");
    pass(node, 1);
    EXPECT_EQ(node.in_service(), "yyy");
  }
}

TEST(Slowdown, ByTheHardwareToUnderHalfTakesTheGpuOutUntilItEnds) {
  for (const auto& [reason, clock, expected] : {std::tuple("hw_power_brake_slowdown", 86.0, "yny"),
                                                {"hw_slowdown", 1100.0, "yyy"},
                                                {"sw_thermal_slowdown", 500.0, "yyy"}}) {
    FakeNode node = FakeNode::running();
    node.set(1, Field::kMaxSmClock, 1980.0);
    node.set(1, Field::kSmClock, clock);
    node.set(1, Field::kThrottleReasons, std::vector<std::string>{reason});
    for (int i = 0; i < 20; ++i) node.wait(15s);
    EXPECT_EQ(node.open() + node.in_service(), "slowdown@1yyy");
    node.wait(15s);
    node.restart_agent();
    node.observe();
    EXPECT_EQ(node.in_service(), expected);
    node.set(1, Field::kThrottleReasons, std::vector<std::string>());
    node.observe();
    EXPECT_EQ(node.open() + node.in_service(), "yyy");
    EXPECT_FALSE(node.gpu(1).untested_since);
  }
}

TEST(Policy, CanMakeAKindOrAReasonFatalOrSilent) {
  for (const auto& [policy, open, in_service] : {std::tuple("{}", "infiniband@node", "yyy"),
                                                 {"infiniband: {class: fatal}", "infiniband@node", "nnn"},
                                                 {"port_down: {class: fatal}", "infiniband@node", "nnn"},
                                                 {"gid_lost: {class: fatal}", "infiniband@node", "yyy"},
                                                 {"infiniband: {class: info}", "", "yyy"}}) {
    FakeNode node = FakeNode::running();
    use_policy(node, policy);
    for (const char* state : {"ACTIVE", "DOWN", "DOWN", "DOWN"})
      ASSERT_TRUE(node.tell(HostSnapshot{.ports = {{.device = "mlx5_0", .state = state}}}));
    node.restart_agent();
    EXPECT_EQ(std::pair(node.open(), node.in_service()), std::pair(std::string(open), std::string(in_service)))
        << policy;
    ASSERT_TRUE(node.tell(HostSnapshot{.ports = {{.device = "mlx5_0", .state = "ACTIVE"}}}));
    EXPECT_EQ(node.in_service(), "yyy");
  }
}

TEST(Policy, CoversKernelLinesWithoutACodeAndSingleGpus) {
  FakeNode node = FakeNode::running();
  use_policy(node, "nfs: {class: fatal}\ngpu_memory: {class: fatal, action: reboot}");
  node.set(1, Field::kRemapPending, true);
  node.observe();
  EXPECT_EQ(std::pair(node.in_service(), node.report().required_action),
            std::pair(std::string("yny"), Action::kReboot));
  node.log("nfs: server files not responding, still trying");
  EXPECT_EQ(node.in_service(), "nnn");
  node.log("nfs: server files OK");
  EXPECT_EQ(node.in_service(), "yny");
}

}  // namespace
}  // namespace gpuwitness
