// The conditions that readings show.
#include "fake_node.h"
#include "model/changes.h"

namespace gpuwitness {
namespace {

using enum Field;
using Reasons = std::vector<std::string>;

void hang(FakeNode& node, int gpu, ProbeStatus answer = ProbeStatus::kHung) {
  node.card(gpu) = {.pci = address(gpu), .index = gpu, .probe_status = answer, .problem = "timed out"};
}

void set_vitals(FakeNode& node, int gpu, double power) {
  node.set(gpu, kPower, power);
  node.set(gpu, kTemperature, 40.0);
  node.set(gpu, kSmClock, 345.0);
}

struct ConditionCase {
  Field field;
  Reading::Value good, bad;
  std::string_view kind;
  int observations;  // that it takes to open
  Health severity;
  Action action;
};

const ConditionCase kConditions[] = {
    {kRemapFailed, false, true, "gpu_memory", 1, Health::kUnhealthy, Action::kInspectHardware},
    {kSramThresholdExceeded, false, true, "gpu_memory", 1, Health::kUnhealthy, Action::kInspectHardware},
    {kRemapPending, false, true, "gpu_memory", 1, Health::kDegraded, Action::kResetGpu},
    {kRetirementPending, false, true, "gpu_memory", 1, Health::kDegraded, Action::kResetGpu},
    {kEccUncorrected, 0.0, 2.0, "gpu_memory", 1, Health::kDegraded, Action::kResetGpu},
    {kRecoveryAction, "None", "Drain and Reset", "reset_required", 1, Health::kUnhealthy, Action::kResetGpu},
    {kRecoveryAction, "None", "Reboot", "reset_required", 1, Health::kUnhealthy, Action::kReboot},
    {kResetRequired, false, true, "reset_required", 1, Health::kUnhealthy, Action::kResetGpu},
    {kThrottleReasons, Reasons{"sw_power_cap"}, Reasons{"hw_slowdown"}, "slowdown", 3, Health::kDegraded,
     Action::kInspectHardware},
    {kThrottleReasons, Reasons{}, Reasons{"sw_thermal_slowdown"}, "slowdown", 3, Health::kDegraded,
     Action::kInspectHardware},
    {kPcieWidth, 16.0, 4.0, "link", 3, Health::kDegraded, Action::kInspectHardware},
    {kNvlinksUp, 18.0, 17.0, "link", 1, Health::kDegraded, Action::kResetGpu},
};

TEST(Conditions, OpenOnTheirSignAndCloseOnlyWhenItIsObservedGone) {
  for (const ConditionCase& c : kConditions) {
    for (const Reading& silence : {Reading(), Reading::unavailable("Unknown Error")}) {
      SCOPED_TRACE(name(c.field));
      FakeNode node;
      node.set(1, c.field, c.good);
      node.observe(4);
      node.set(1, c.field, c.bad);
      node.observe(c.observations - 1);
      EXPECT_EQ(node.open(), "");
      node.observe();
      const Incident incident = node.only_incident();
      EXPECT_EQ(name(incident.kind), c.kind);
      EXPECT_EQ(incident.severity, c.severity);
      EXPECT_EQ(incident.action, c.action);
      EXPECT_EQ(node.in_service(), c.severity == Health::kUnhealthy ? "yny" : "yyy");

      node.restart_agent();
      node.card(1).readings[c.field] = silence;
      node.observe(2);
      EXPECT_EQ(node.closed(), "");
      node.set(1, c.field, c.good);
      node.observe();
      EXPECT_EQ(node.closed(), fmt::format("{}@1:observed", c.kind));
    }
  }
}

TEST(Conditions, WhatOnlyLooksWrongRaisesNothing) {
  FakeNode node;
  node.set(0, kPcieGeneration, 3.0);
  node.observe();
  node.set(0, kPcieGeneration, 1.0);
  node.set(0, kThrottleReasons, Reasons{"gpu_idle", "sw_power_cap", "applications_clocks_setting", "0x200"});
  node.set(1, kPcieWidth, 8.0);
  node.set(1, kMaxPcieWidth, 16.0);
  node.set(1, kNvlinksUp, 0.0);
  node.set(1, kRecoveryAction, "Recover IMEX Domain");
  node.set(2, kNvlinksUp, 12.0);
  node.set(2, kEccUncorrectedLifetime, 7.0);
  node.set(2, kEccCorrected, 900.0);
  node.set(2, kRemappedUncorrectable, 4.0);
  node.card(2).readings[kFan] = Reading::unavailable("Unknown Error");
  node.observe(5);
  EXPECT_EQ(node.open(), "");
}

TEST(Slowdown, ABriefOneDoesNotCount) {
  FakeNode node;
  for (int i = 0; i < 9; ++i) {
    node.set(0, kThrottleReasons, i % 3 == 2 ? Reasons{} : Reasons{"hw_slowdown"});
    node.observe();
  }
  EXPECT_TRUE(node.changes.opened.empty());
}

TEST(GpuMemory, AFailedRemapIsNeitherEndedNorLoweredByLosingSightOfIt) {
  FakeNode node;
  node.set(1, kRemapFailed, true);
  node.observe();
  node.reboot();
  node.set(1, kMigMode, true);
  node.card(1).readings[kRemapFailed] = {};
  node.set(1, kEccUncorrected, 1.0);
  node.observe(3);
  EXPECT_EQ(node.only_incident().severity, Health::kUnhealthy);
  node.plug(1, "GPU-new");
  node.observe();
  EXPECT_EQ(node.closed(), "gpu_memory@1:replaced");
}

TEST(GpuMemory, AcceptedErrorsStayClosedUntilThereAreMore) {
  FakeNode node;
  node.set(1, kEccUncorrected, 2.0);
  node.observe();
  node.tell(SetHealthy{.all = true});
  node.restart_agent();
  node.observe(2);
  EXPECT_EQ(node.open(), "");
  node.set(1, kEccUncorrected, 3.0);
  node.observe();
  EXPECT_EQ(node.open(), "gpu_memory@1");
}

TEST(Link, WidthIsRememberedAcrossARebootUntilTheOperatorAcceptsIt) {
  FakeNode node;
  node.set(1, kPcieWidth, 16.0);
  node.observe();
  node.reboot();
  node.set(1, kPcieWidth, 8.0);
  node.observe(3);
  EXPECT_EQ(node.open(), "link@1");
  node.tell(SetHealthy{.all = true});
  node.observe(4);
  EXPECT_EQ(node.open(), "");
}

TEST(Link, OnASwitchedBoardAGpuIsHeldToItsPeers) {
  FakeNode node;
  for (const int gpu : {0, 1, 2}) {
    node.set(gpu, kFabricState, "Completed");
    node.set(gpu, kNvlinksUp, gpu == 1 ? 16.0 : 18.0);
  }
  node.observe();
  EXPECT_EQ(node.only_incident().evidence, "16 of 18 links are up");
  node.tell(SetHealthy{.all = true});
  node.observe();
  EXPECT_EQ(node.open(), "");
  node.set(1, kNvlinksUp, 17.0);  // more than was accepted is no fault
  node.observe();
  EXPECT_EQ(node.open(), "");
}

TEST(Link, IsJudgedWhereTheDriverSaysThatThereIsNoFabric) {
  FakeNode node;
  node.set(0, kFabricState, "Not Supported");
  node.set(0, kNvlinksUp, 12.0);
  node.observe();
  node.set(0, kNvlinksUp, 0.0);
  node.observe();
  EXPECT_EQ(node.open(), "link@0");
}

TEST(ResetRequired, ARebootThatAllGpusDemandIsOneIncident) {
  FakeNode node;
  for (const int gpu : {0, 1, 2}) node.set(gpu, kRecoveryAction, "Reboot");
  node.observe();
  EXPECT_EQ(node.open(), "reset_required@node");
  EXPECT_EQ(node.in_service(), "nnn");
  const auto answering = std::exchange(node.gpus, {});
  node.reboot();
  node.observe();
  EXPECT_EQ(node.closed(), "");
  node.gpus = answering;
  for (const int gpu : {0, 1, 2}) node.set(gpu, kRecoveryAction, "None");
  node.observe();
  EXPECT_EQ(node.closed(), "reset_required@node:observed");
}

TEST(ResetRequired, TheNodesDemandLastsWhileAnyGpuMakesIt) {
  FakeNode node;
  for (const int gpu : {0, 1, 2}) node.set(gpu, kRecoveryAction, "Reboot");
  node.observe();
  node.set(0, kRecoveryAction, "None");
  node.observe();
  EXPECT_EQ(node.open(), "reset_required@node");
}

TEST(ResetRequired, WhatOnlyLooksLikeItsEndClosesNoXid) {
  const std::function<void(FakeNode&)> look_alikes[] = {
      [](FakeNode& node) {
        node.set(1, kRecoveryAction, "Drain P2P");
        node.observe();
        node.set(1, kRecoveryAction, "None");
      },
      [](FakeNode& node) {
        node.card(1).probe_status = ProbeStatus::kNeedsReset;
        node.observe();
        node.card(1).probe_status = ProbeStatus::kAnswered;
        node.card(1).readings[kTemperature] = Reading::unavailable("Unknown Error");
      },
      [](FakeNode& node) {
        node.reboot();
        node.card(1).readings = {};
      },
  };
  for (const auto& look_alike : look_alikes) {
    FakeNode node;
    set_vitals(node, 1, 70);
    node.observe();
    node.log(xid(1, 119));
    look_alike(node);
    node.observe(2);
    EXPECT_TRUE(node.open().starts_with("Xid 119@1")) << &look_alike - look_alikes;
  }
}

TEST(Link, IsNotJudgedWhileTheFabricStarts) {
  FakeNode node;
  node.set(0, kNvlinksUp, 18.0);
  node.observe();
  node.reboot();
  node.set(0, kFabricState, "In Progress");
  node.set(0, kNvlinksUp, 0.0);
  node.observe(3);
  EXPECT_EQ(node.open(), "");
}

TEST(Unresponsive, AGpuWithoutAnAddressIsNotClearedWhileItWaitsForItsTurn) {
  auto node = FakeNode::running();
  for (int round = 0; round < 6; ++round) {
    Snapshot snapshot = node.snapshot();
    (round % 2 == 0 ? snapshot.hung_indexes : snapshot.resting_indexes) = {3};
    node.tell(snapshot);
  }
  EXPECT_EQ(node.open(), "unresponsive@node");
}

TEST(Frozen, IsNotLoweredByLosingSightOfTheWork) {
  FakeNode node;
  set_vitals(node, 0, 600);
  node.set(0, kUtilization, 100.0);
  for (int i = 0; i < 3; ++i) node.wait(10min);
  node.card(0).readings[kUtilization] = Reading::unavailable("Unknown Error");
  node.observe();
  EXPECT_EQ(node.gpu(0).health, Health::kUnhealthy);
}

TEST(Partial, EndsWhenMigTakesAwayTheLostReading) {
  FakeNode node;
  node.set(0, kMigMode, false);
  node.set(0, kUtilization, 0.0);
  node.observe();
  node.card(0).readings[kUtilization] = {};
  node.observe(3);
  node.reboot();
  node.set(0, kMigMode, true);
  node.observe();
  EXPECT_EQ(node.closed(), "partial@0:observed");
}

TEST(Frozen, EndsOnlyWhenAReadingMoves) {
  FakeNode node;
  set_vitals(node, 0, 48.17);
  set_vitals(node, 1, 48.17);
  node.set(1, kUtilization, 90.0);
  for (const int gpu : {0, 1}) {
    node.set(gpu, kProcessCount, 1.0);
    node.card(gpu).processes = {{7, "python3"}};
  }
  for (int minute = 0; minute < 16; ++minute) {
    EXPECT_EQ(node.open(), "");
    set_vitals(node, 2, 48 + minute % 2 / 100.0);  // only the decimals of an idle GPU's power move
    node.wait(1min);
  }
  EXPECT_EQ(node.open(), "frozen@0 frozen@1");
  EXPECT_EQ(node.gpu(0).health, Health::kDegraded);
  EXPECT_EQ(node.gpu(1).health, Health::kUnhealthy);
  EXPECT_EQ(node.report().incidents[1].processes.at(0).name, "python3");
  EXPECT_EQ(node.in_service(), "yyy");

  node.restart_agent();
  node.observe(3);
  node.card(1).readings[kPower] = {};
  set_vitals(node, 0, 48.18);
  node.observe();
  EXPECT_EQ(node.closed(), "frozen@0:observed");
}

TEST(Frozen, CannotBeJudgedWithoutAPowerReading) {
  FakeNode node;
  set_vitals(node, 0, 1);
  node.card(0).readings[kPower] = {};
  for (int i = 0; i < 5; ++i) node.wait(1h);
  EXPECT_EQ(node.open(), "");
}

TEST(Partial, ALostReadingIsUnavailableAndOutlastsAReboot) {
  FakeNode node;
  set_vitals(node, 1, 70);
  node.observe();
  node.card(1).readings[kPower] = {};
  node.observe(2);
  EXPECT_EQ(node.gpu(1).readings[kPower].state, Reading::State::kUnavailable);
  EXPECT_EQ(node.open(), "");
  node.observe();
  node.reboot();
  node.observe(3);
  EXPECT_EQ(node.open(), "partial@1");
  node.set(1, kPower, 70.0);
  node.observe();
  EXPECT_EQ(node.closed(), "partial@1:observed");
}

TEST(Partial, AChangeOfModeOrDriverIsNoFault) {
  const std::tuple<Field, Reading::Value, Reading::Value> changes[] = {
      {kMigMode, false, true}, {kEccMode, true, false}, {kDriverVersion, "535.1", "590.1"}};
  for (const auto& [field, from, to] : changes) {
    FakeNode node;
    node.set(1, field, from);
    node.set(1, kUtilization, 0.0);
    node.observe();
    node.set(1, field, to);
    node.card(1).readings[kUtilization] = {};
    node.observe(5);
    EXPECT_EQ(node.open(), "") << name(field);
  }
}

TEST(Failures, OneChangesOnlyFreshnessAndThreeFallBack) {
  FakeNode node;
  node.set(0, kPower, 70.0);
  const Time taken = node.now.wall;
  node.observe();
  const auto answering = std::exchange(node.gpus, {});
  node.observe(2);
  EXPECT_EQ(node.gpu(0).readings[kPower].at, taken);
  EXPECT_FALSE(node.gpu(0).readings[kPower].fresh);
  EXPECT_EQ(node.report().admission, Admission::kObserved);
  node.observe();
  EXPECT_EQ(node.gpu(0).readings[kPower].state, Reading::State::kUnavailable);
  EXPECT_EQ(node.gpu(0).readings[kFan].state, Reading::State::kUnsupported);
  EXPECT_EQ(node.report().admission, Admission::kQualifiedProfileOnly);
  EXPECT_EQ(node.in_service(), "yyy");
  node.gpus = answering;
  node.observe();
  EXPECT_EQ(node.report().admission, Admission::kObserved);
  EXPECT_EQ(node.gpu(0).readings.number(kPower), 70);
  EXPECT_EQ(std::ranges::count(node.changes.readings, "answer", &Change::reading), 6);
  node.now = node.now + 5min;
  EXPECT_FALSE(node.gpu(0).readings.number(kPower)) << "an observer that is stuck leaves nothing fresh";
}

TEST(Unresponsive, WithdrawsOnlyAGpuThatHangsWhileOthersAnswer) {
  auto node = FakeNode::running();
  const auto answering = node.gpus;
  for (const int gpu : {0, 1, 2}) hang(node, gpu);
  node.observe(3);
  EXPECT_EQ(node.open(), "unresponsive@0 unresponsive@1 unresponsive@2");
  EXPECT_EQ(node.in_service(), "yyy");

  node.gpus = answering;
  hang(node, 1, ProbeStatus::kNotAsked);
  hang(node, 2);
  node.observe(3);
  EXPECT_EQ(node.in_service(), "yyn") << "GPU 1 was only waiting for its turn";

  node.reboot();
  node.gpus.clear();
  node.observe(3);
  EXPECT_EQ(node.in_service(), "yyn") << "a silent driver is no repair";
  node.gpus = answering;
  node.observe();
  EXPECT_EQ(node.open(), "");
}

TEST(Pause, StopsTheClocksOfBlindAndFrozen) {
  FakeNode node;
  set_vitals(node, 0, 50);
  node.observe(3);
  node.tell(Pause{2h});
  EXPECT_FALSE(node.report().paused_until) << "an observation may still be under way";
  node.tell(Snapshot{.paused = true});
  EXPECT_TRUE(node.report().paused_until);
  EXPECT_FALSE(node.gpu(0).readings.number(kPower));
  node.wait(2h);
  EXPECT_EQ(node.open(), "");
  EXPECT_FALSE(node.report().paused_until);
}

TEST(Drift, FollowsTheProfileAndSparesOtherCards) {
  FakeNode node;
  node.settings.profile = {.device_name = "H100", .driver_version = "590.1", .gpu_count = 2, .power_limit_watts = 700};
  node.card(2).model = "T400";
  for (const int gpu : {0, 1}) node.set(gpu, kDriverVersion, "590.1");
  node.observe();
  EXPECT_EQ(node.open(), "");
  node.set(1, kPowerLimit, 500.0);
  node.observe();
  EXPECT_EQ(node.only_incident().evidence, "power_limit_watts is 500, not 700");
  node.settings.profile->gpu_count = 4;
  node.observe();
  EXPECT_EQ(node.open(), "drift@1 drift@2 drift@node");
  EXPECT_EQ(node.in_service(), "yyy");
  node.settings.profile.reset();
  node.observe();
  EXPECT_EQ(node.open(), "");
}

TEST(Replay, WithdrawsNothing) {
  auto node = FakeNode::running();
  node.settings.replay = true;
  node.log(xid(1, 79));
  EXPECT_TRUE(node.only_incident().replay);
  EXPECT_EQ(node.in_service(), "yyy");
}

TEST(Changes, AreCoarseWhereValuesAreNoisy) {
  const struct {
    Field field;
    Reading::Value from, to;
    bool reported;
  } cases[] = {
      {kPower, 70.0, 700.0, false},
      {kTemperature, 30.0, 90.0, false},
      {kSmClock, 1980.0, 1881.0, false},
      {kSmClock, 1980.0, 1880.0, true},
      {kPowerLimit, 700.0, 699.0, true},
      {kThrottleReasons, Reasons{"gpu_idle"}, Reasons{}, false},
      {kThrottleReasons, Reasons{}, Reasons{"sw_power_cap"}, true},
  };
  for (const auto& c : cases) {
    FakeNode node;
    node.set(0, c.field, c.from);
    const Snapshot before = node.snapshot();
    node.observe();
    node.set(0, c.field, c.to);
    const Snapshot after = node.snapshot();
    node.observe();
    for (const auto& changes : {compare(before, after), node.changes.readings}) {
      ASSERT_EQ(changes.size(), c.reported ? 1 : 0) << name(c.field);
      if (!c.reported) continue;
      EXPECT_EQ(std::tie(changes[0].from_at, changes[0].to_at), std::tie(before.at, after.at));
    }
  }
}

}  // namespace
}  // namespace gpuwitness
