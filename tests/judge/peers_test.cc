// The checks that compare a GPU with its peers, over minutes.
#include "fake_node.h"

namespace gpuwitness {
namespace {

void run(FakeNode& node, int gpu, double clock, double power, double utilization = 100, double memory = 40) {
  node.set(gpu, Field::kSmClock, clock);
  node.set(gpu, Field::kPower, power);
  node.set(gpu, Field::kUtilization, utilization);
  node.set(gpu, Field::kMemoryUtilization, memory);
  node.set(gpu, Field::kPowerLimit, 700.0);
}

FakeNode working_node() {
  FakeNode node;
  node.settings.frozen_after = 24h;
  for (int gpu = 0; gpu < 3; ++gpu) run(node, gpu, 1980, 650);
  node.observe();
  return node;
}

void go_on(FakeNode& node, Duration length) {
  for (Duration spent = 0ms; spent < length; spent += 15s) node.wait(15s);
}

void set_thresholds(FakeNode& node, std::string_view text) {
  node.settings.policy = catalog::read_policy(parse_document(fmt::format("thresholds: {{{}}}", text)).value()).value();
}

TEST(Slow, NeedsLessClockAndLessPowerForMinutes) {
  for (const auto& [clock, power, expected] :
       {std::tuple(1100, 400, "slow@1"), {1100, 690, ""}, {1900, 400, ""}, {1790, 500, ""}, {1780, 595, "slow@1"}}) {
    FakeNode node = working_node();
    run(node, 1, clock, power);
    go_on(node, 4min);
    EXPECT_EQ(node.open(), "");
    go_on(node, 2min);
    EXPECT_EQ(node.open(), expected) << clock << " " << power;
    EXPECT_EQ(node.in_service(), "yyy");
  }
}

TEST(Slow, ComparesOnlyBusyGpusOfOneModelAndLimit) {
  const std::function<void(FakeNode&)> differences[] = {
      [](FakeNode& node) { node.set(1, Field::kUtilization, 60.0); },
      [](FakeNode& node) { node.set(1, Field::kPowerLimit, 400.0); }, [](FakeNode& node) { node.card(1).model = "L4"; },
      [](FakeNode& node) { set_thresholds(node, "slow_clock: 0.5"); },
      [](FakeNode& node) { set_thresholds(node, "slow_power: off"); }};
  for (const auto& differ : differences) {
    FakeNode node = working_node();
    run(node, 1, 1100, 400);
    differ(node);
    go_on(node, 10min);
    EXPECT_EQ(node.open(), "");
  }
}

TEST(Slow, EndsOnlyWhenItKeepsUpUnderLoad) {
  FakeNode node = working_node();
  run(node, 1, 1100, 400);
  go_on(node, 6min);
  node.restart_agent();
  for (int gpu = 0; gpu < 3; ++gpu) run(node, gpu, 345, 70, 0);
  go_on(node, 10min);
  node.reboot();
  go_on(node, 10min);
  EXPECT_EQ(node.open(), "slow@1");
  for (int gpu = 0; gpu < 3; ++gpu) run(node, gpu, gpu == 1 ? 1100 : 1980, 400);
  go_on(node, 10min);
  EXPECT_EQ(node.open(), "slow@1");
  for (int gpu = 0; gpu < 3; ++gpu) run(node, gpu, 1100, 400);
  go_on(node, 10min);
  EXPECT_EQ(node.open(), "slow@1");
  for (int gpu = 0; gpu < 3; ++gpu) run(node, gpu, 1965, 400);
  go_on(node, 5min);
  EXPECT_EQ(node.closed(), "slow@1:observed");
}

TEST(Stalled, NeedsTwoGpusThatSpinInEverySample) {
  FakeNode node = working_node();
  run(node, 0, 1980, 150, 100, 0);
  go_on(node, 20min);
  run(node, 1, 1980, 150, 100, 0);
  go_on(node, 14min);
  run(node, 1, 1980, 150, 100, 1);
  go_on(node, 15s);
  run(node, 1, 1980, 150, 100, 0);
  go_on(node, 14min);
  EXPECT_EQ(node.open(), "");
  go_on(node, 2min);
  EXPECT_EQ(node.open(), "stalled@0 stalled@1");
  EXPECT_EQ(node.in_service(), "yyy");
  node.restart_agent();
  go_on(node, 1min);
  EXPECT_EQ(node.closed(), "");
  for (int gpu = 0; gpu < 2; ++gpu) run(node, gpu, 345, 70, 0, 0);
  go_on(node, 15s);
  EXPECT_EQ(node.open(), "");
}

TEST(Stalled, IsNotArithmeticAtFullPower) {
  FakeNode node = working_node();
  for (int gpu = 0; gpu < 3; ++gpu) run(node, gpu, 1700, 695, 100, 0);
  go_on(node, 20min);
  EXPECT_EQ(node.open(), "");
}

TEST(Stalled, NamesTheJobAndDoesNotJoinTwo) {
  for (const bool is_one_job : {true, false}) {
    FakeNode node = working_node();
    for (int gpu = 0; gpu < 2; ++gpu) run(node, gpu, 1980, 150, 100, 0);
    const auto pod = [](const char* name, const char* owner) {
      return Workload{.namespace_name = "ml", .pod = name, .owner_kind = "Job", .owner = owner};
    };
    ASSERT_TRUE(node.tell(Allocations{{{pod("p", "a"), "GPU-0"}, {pod("q", is_one_job ? "a" : "b"), "GPU-1"}}}));
    go_on(node, 16min);
    ASSERT_EQ(node.open(), is_one_job ? "stalled@0 stalled@1" : "");
    if (is_one_job) {
      EXPECT_TRUE(contains(node.report().incidents[0].summary, "ml/a waits")) << node.report().incidents[0].summary;
    }
  }
}

TEST(PcieWidth, IsComparedWithMostPeersFromTheFirstLook) {
  for (const auto& [widths, expected] :
       {std::pair(std::array{16, 8, 16}, "link@1"), {{16, 8, 8}, ""}, {{8, 8, 8}, ""}}) {
    FakeNode node;
    for (int gpu = 0; gpu < 3; ++gpu) node.set(gpu, Field::kPcieWidth, static_cast<double>(widths[gpu]));
    node.observe(3);
    EXPECT_EQ(node.open(), expected);
    node.silence(0);
    node.silence(2);
    node.observe(2);
    EXPECT_EQ(node.closed(), "");
  }
}

TEST(Efa, ErrorsEndAfterAQuietHour) {
  FakeNode node = FakeNode::running();
  const auto look = [&](double errors, int minutes) {
    for (int minute = 0; minute < minutes; ++minute) {
      node.now = node.now + 1min;
      ASSERT_TRUE(node.tell(HostSnapshot{.ports = {{.device = "efa_0", .state = "ACTIVE", .efa_errors = errors}}}));
    }
  };
  look(0, 1);
  look(100, 59);
  EXPECT_EQ(node.open(), "infiniband@node");
  look(100, 3);
  EXPECT_EQ(node.closed(), "infiniband@node:observed");
}

TEST(Bmc, ALoggedFaultEndsAfterADayInWhichTheBmcAnswers) {
  FakeNode node = FakeNode::running();
  const BmcLogEntry entry{.identity = "1", .sensor = "Memory", .is_board_fault = true};
  ASSERT_TRUE(node.tell(BmcSnapshot{.log = std::vector<BmcLogEntry>()}));
  ASSERT_TRUE(node.tell(BmcSnapshot{.log = {{entry}}}));
  node.now = node.now + 25h;
  ASSERT_TRUE(node.tell(BmcSnapshot{.problem = "no answer"}));
  EXPECT_EQ(node.open(), "bmc@node");
  ASSERT_TRUE(node.tell(BmcSnapshot{.log = {{entry}}}));
  EXPECT_EQ(node.closed(), "bmc@node:quiet");
}

}  // namespace
}  // namespace gpuwitness
