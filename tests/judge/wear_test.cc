#include "fake_node.h"

namespace gpuwitness {
namespace {

void remap(FakeNode& node, int gpu, double rows) {
  node.set(gpu, Field::kRemappedCorrectable, rows);
  node.set(gpu, Field::kRemappedUncorrectable, 0.0);
}

TEST(Wear, OnlyARiseWithinItsWindowCounts) {
  FakeNode node;
  double rows = 100;
  for (int week = 0; week < 6; ++week) {
    remap(node, 1, rows += 3);
    node.wait(8 * 24h);
  }
  EXPECT_EQ(node.open(), "");
  node.reboot();
  remap(node, 1, rows + 1);
  node.observe();
  EXPECT_EQ(node.open(), "wear@1");
  EXPECT_EQ(node.in_service(), "yyy");
  node.wait(6 * 24h);
  EXPECT_EQ(node.open(), "wear@1");
  node.wait(2 * 24h);
  EXPECT_EQ(node.closed(), "wear@1:observed");
}

TEST(Wear, ACounterThatStartsAgainIsNoRiseAndSetHealthyStartsTheCountAnew) {
  FakeNode node;
  for (const double replays : {50000.0, 0.0, 9000.0}) {
    node.set(1, Field::kPcieReplays, replays);
    node.wait(1min);
  }
  EXPECT_EQ(node.open(), "");
  node.set(1, Field::kPcieReplays, 10000.0);
  node.wait(1min);
  EXPECT_EQ(node.open(), "wear@1");
  ASSERT_TRUE(node.tell(SetHealthy{.gpu = "1"}));
  node.wait(1min);
  EXPECT_EQ(node.open(), "");
}

TEST(Wear, ACardThatKeepsFailingCountsEachFailureOnce) {
  FakeNode node = FakeNode::running();
  for (int failure = 0; failure < 5; ++failure) {
    EXPECT_EQ(node.open(), "");
    node.log(xid(1, 119));
    node.log(xid(1, 120));
    node.inject(xid(2, 119));
    ASSERT_TRUE(node.tell(SetHealthy{.all = true}));
    node.wait(24h);
  }
  EXPECT_EQ(node.open(), "wear@1");
}

TEST(Wear, FailuresFarBeyondTheLimitTakeNoMoreRoomAndAreNotForgottenEarly) {
  FakeNode node = FakeNode::running();
  for (int failure = 0; failure < 100; ++failure) {
    node.log(xid(1, 119));
    node.log(kDriverLoads);
    node.wait(1h);
  }
  node.observe();
  ASSERT_EQ(node.open(), "wear@1");
  EXPECT_TRUE(node.only_incident().evidence.starts_with("at least 32 failures")) << node.only_incident().evidence;
  EXPECT_EQ(node.state.devices.at(1).tallies.at(Wear::kFailures).steps.size(), 32);
  node.wait(30 * 24h - 4h);
  EXPECT_EQ(node.open(), "wear@1");
  node.wait(1h);
  EXPECT_EQ(node.open(), "");
}

TEST(Wear, ApplicationErrorsCountByJob) {
  FakeNode node = FakeNode::running();
  for (int job = 0; job < 5; ++job) {
    EXPECT_EQ(node.open(), "");
    Allocations allocations{{{{"ml", fmt::format("crash-loop-{}", job), "main", "u", "Job", "same"}, "GPU-0"},
                             {{"ml", fmt::format("other-{}", job), "main"}, "GPU-1"},
                             {{"ml", fmt::format("cancelled-{}", job), "main"}, "GPU-2"}}};
    ASSERT_TRUE(node.tell(allocations));
    node.log(xid(0, 31));
    node.log(xid(1, 13));
    node.log(xid(2, 45));
    node.wait(1h);
  }
  EXPECT_EQ(node.open(), "wear@1");
}

}  // namespace
}  // namespace gpuwitness
