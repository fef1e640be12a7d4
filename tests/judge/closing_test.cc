// Each row of the table in docs/health.md, with what must never close it.
#include "fake_node.h"

namespace gpuwitness {
namespace {

struct FatalCase {
  std::string line;
  std::string incident;
};

const FatalCase kFatalCases[] = {
    {xid(1, 119), "Xid 119@1"},
    {"NVRM: GPU 0000:11:00.0: GPU has fallen off the bus.", "fell_off_bus@1"},
    {"NVRM: GPU 0000:11:00.0: RmInitAdapter failed! (0x22:0x56:762)", "init_failed@1"},
};

template <class Steps>
void for_each_fatal(Steps steps) {
  for (const FatalCase& fatal : kFatalCases) {
    SCOPED_TRACE(fatal.incident);
    auto node = FakeNode::running();
    node.log(fatal.line);
    steps(node, fatal.incident);
  }
}

TEST(Fatal, ClosesOnARebootOnlyOnceTheGpuAnswersAndTheLogIsRead) {
  for_each_fatal([](FakeNode& node, const std::string& incident) {
    node.reboot();
    node.reach_log_end();
    EXPECT_EQ(node.open(), incident);
    node.tell(node.snapshot());
    EXPECT_EQ(node.open(), incident) << "the observation itself may have logged a fault";
    node.reach_log_end();
    EXPECT_EQ(node.closed(), incident + ":reboot");
    EXPECT_EQ(node.gpu(1).health, Health::kHealthy);
    EXPECT_EQ(node.in_service(), "yyy");
  });
}

TEST(Fatal, DoesNotAskForTheRebootThatDidNotHelp) {
  auto node = FakeNode::running();
  node.log(xid(1, 79));
  node.reboot();
  node.unplug(1);
  node.observe(4);
  const Report report = node.report();
  ASSERT_EQ(report.incidents.size(), 2);
  for (const Incident& incident : report.incidents) EXPECT_NE(incident.remedy.find("power-cycle"), std::string::npos);
}

TEST(Fatal, ClosesOnADriverReloadOnlyWithALaterAnswer) {
  for_each_fatal([](FakeNode& node, const std::string& incident) {
    const Snapshot earlier = node.snapshot();
    node.log(kDriverLoads);
    node.tell(earlier);
    node.reach_log_end();
    EXPECT_EQ(node.open(), incident);
    node.observe();
    EXPECT_EQ(node.closed(), incident + ":reset");
  });
}

TEST(Fatal, ClosesOnAnotherCard) {
  for_each_fatal([](FakeNode& node, const std::string& incident) {
    node.reboot();
    node.plug(1, "GPU-new");
    node.observe();
    EXPECT_EQ(node.closed(), incident + ":replaced");
    EXPECT_EQ(node.changes.closed[0].uuid, "GPU-1");
  });
}

TEST(Fatal, ClosesOnTheOperatorsWord) {
  for_each_fatal([](FakeNode& node, const std::string& incident) {
    ASSERT_TRUE(node.tell(SetHealthy{.gpu = "1", .note = "reseated"}));
    EXPECT_EQ(node.closed(), incident + ":operator");
    EXPECT_EQ(node.changes.closed[0].note, "reseated");
  });
}

TEST(Fatal, NeverClosesOnTimeARestartOrAHarmlessXid) {
  for_each_fatal([](FakeNode& node, const std::string& incident) {
    if (incident.starts_with("init_failed"))
      node.card(1).probe_status = ProbeStatus::kNotAsked;  // its answer would end it
    node.wait(24h * 400);
    node.restart_agent();
    node.tell(Boot{node.state.boot});
    node.log(xid(1, 13));
    node.set(1, Field::kRecoveryAction, "None");
    node.observe(5);
    EXPECT_EQ(node.open(), incident);
    EXPECT_EQ(node.in_service(), "yny");
  });
}

TEST(Fatal, NeverClosesOnARebootWithTheGpuMissing) {
  const std::function<void(FakeNode&)> absences[] = {
      [](FakeNode& node) { node.unplug(1); },
      [](FakeNode& node) { node.silence(1); },
      [](FakeNode& node) { node.device(1).all_ones = true; },
      [](FakeNode& node) { node.card(1) = {.pci = address(1), .probe_status = ProbeStatus::kLost}; },
      [](FakeNode& node) { node.silence(1), node.bus.reset(); },
  };
  for (const auto& absence : absences) {
    for_each_fatal([&](FakeNode& node, const std::string& incident) {
      node.reboot();
      absence(node);
      node.observe(4);
      node.reboot();
      node.wait(48h);
      EXPECT_EQ(node.open(), incident + " missing@1");
      EXPECT_EQ(node.gpu(1).health, Health::kUnhealthy);
      EXPECT_EQ(node.in_service(), "yny");
    });
  }
}

TEST(Fatal, NeverClosesWhileTheLogIsUnreadable) {
  auto node = FakeNode::running();
  node.log(xid(1, 119));
  node.reboot();
  node.tell(LogUnreadable{"denied"});
  node.tell(node.snapshot());
  EXPECT_EQ(node.open(), "Xid 119@1 blind@node");
}

TEST(Fatal, ARepeatUndoesTheRepair) {
  auto node = FakeNode::running();
  node.log(xid(1, 119));
  node.reboot();
  node.tell(node.snapshot());
  node.log(xid(1, 119));
  node.observe(3);
  EXPECT_EQ(node.only_incident().count, 2);
  EXPECT_EQ(node.closed(), "");
}

TEST(Fatal, ASnapshotFromTheOldBootIsNoAnswer) {
  auto node = FakeNode::running();
  node.log(xid(1, 119));
  const Snapshot old = node.snapshot();
  node.reboot();
  node.tell(old);
  node.reach_log_end();
  EXPECT_EQ(node.open(), "Xid 119@1");
}

TEST(Fatal, ClosesWhenTheDriverWithdrawsItsDemand) {
  auto node = FakeNode::running();
  node.log(xid(1, 48) + "\n" + recovery(1, 0, 4) + "\n" + xid(2, 48));
  node.log(recovery(1, 4, 0) + "\n" + recovery(2, 0, 0));
  EXPECT_EQ(node.closed(), "");
  node.observe();
  EXPECT_EQ(node.closed(), "Xid 48@1:reset");
  EXPECT_EQ(node.open(), "Xid 48@2");
}

TEST(Fatal, ClosesOnAnObservedChangeToNoneButNotOnNoneAlone) {
  auto node = FakeNode::running();
  node.set(1, Field::kRecoveryAction, "None");
  node.log(xid(1, 48));
  node.observe(2);
  node.set(1, Field::kRecoveryAction, "Reset");
  node.observe();
  node.card(1).readings[Field::kRecoveryAction] = Reading::unavailable("Unknown Error");
  node.observe();
  EXPECT_EQ(node.closed(), "");
  node.restart_agent();
  node.set(1, Field::kRecoveryAction, "None");
  node.observe();
  EXPECT_TRUE(node.closed().ends_with("Xid 48@1:reset")) << node.closed();
  EXPECT_EQ(node.open(), "");
}

TEST(Fatal, GoodNewsFromUserSpaceOrInAQuoteClosesNothing) {
  auto node = FakeNode::running();
  node.log(xid(1, 48) + "\n" + recovery(1, 0, 1));
  node.inject(recovery(1, 1, 0));
  node.inject(kDriverLoads);
  node.log(fmt::format("audit: type=1400 name=\"{}\"", kDriverLoads));
  node.observe();
  EXPECT_EQ(node.open(), "Xid 48@1");
}

TEST(Fatal, LookAlikesOfARepairCloseNothing) {
  const std::function<void(FakeNode&)> look_alikes[] = {
      [](FakeNode& node) { node.log(recovery(1, 0, 3) + "\n" + recovery(1, 3, 0)); },
      [](FakeNode& node) { node.log("Dec 25 10:00:00 host alice: " + recovery(1, 1, 0)); },
      [](FakeNode& node) {
        node.log(fmt::format("[ 5.0] {}", kDriverLoads), [](KernelEvent& event) { event.backlog = true; });
      },
      [](FakeNode& node) {
        node.set(1, Field::kRecoveryAction, "Reset");
        node.observe();
        node.card(1).readings[Field::kRecoveryAction] = {};
      },
      [](FakeNode& node) {
        node.reboot();
        node.gpus.clear();
        node.device(1).driver = "nouveau";
      },
  };
  for (const auto& look_alike : look_alikes) {
    auto node = FakeNode::running();
    node.log("[ 1000.0] " + xid(1, 119));
    look_alike(node);
    node.observe(2);
    EXPECT_EQ(std::ranges::count(node.changes.closed, 119, &Incident::code), 0) << &look_alike - look_alikes;
  }
}

TEST(Fatal, KeepsItsGpuListedWhenOnlyTheAbsenceIsAccepted) {
  auto node = FakeNode::running();
  node.log(xid(1, 79));
  node.unplug(1);
  node.observe();
  const Incident missing = *std::ranges::find(node.changes.opened, Kind::kMissing, &Incident::kind);
  node.tell(SetHealthy{.incident = missing.id});
  node.wait(48h);
  EXPECT_EQ(node.gpu(1).health, Health::kUnhealthy);
  node.tell(SetHealthy{.gpu = "1"});
  EXPECT_EQ(node.report().retired, std::vector{address(1)});
}

TEST(Fatal, AFaultOfTheNewCardIsNotClosedAsReplaced) {
  auto node = FakeNode::running();
  node.reboot();
  node.plug(1, "GPU-new");
  node.log(xid(1, 119));
  node.observe(2);
  EXPECT_EQ(node.only_incident().uuid, "GPU-new");
}

TEST(Fatal, TheLogsUuidAloneReplacesNoCard) {
  auto node = FakeNode::running();
  node.log("NVRM: GPU at PCI:0000:11:00: GPU-abcdef\n" + xid(1, 119));
  node.observe(2);
  EXPECT_EQ(node.only_incident().uuid, "GPU-1");
}

TEST(Fatal, PresenceStandsInForAnAnswerWhereNoDriverIsAsked) {
  for (const bool passed_through : {true, false}) {
    auto node = FakeNode::running();
    node.log(xid(1, 79) + "\n" + xid(2, 79));
    node.reboot();
    node.unplug(2);
    node.gpus.clear();
    node.settings.probes_hardware = passed_through;
    if (passed_through) node.device(1).driver = "vfio-pci";
    node.observe();
    EXPECT_EQ(node.closed(), "Xid 79@1:reboot");
    EXPECT_EQ(node.open(), "Xid 79@2 missing@2");
  }
}

TEST(Fatal, ALineWithoutAnAddressNeedsEveryGpuBack) {
  auto node = FakeNode::running();
  node.log("NVRM: RmInitAdapter failed! (0x26:0xffff:1133)");
  node.reboot();
  node.silence(2);
  node.observe();
  EXPECT_EQ(node.open(), "init_failed@node");
  node.plug(2, "GPU-2");
  node.observe();
  EXPECT_EQ(node.closed(), "init_failed@node:reboot");
}

TEST(Fatal, ExpiresOnlyWhenAskedToAndSaysSo) {
  auto node = FakeNode::running();
  node.settings.expire_after = 72h;
  node.log(xid(1, 119));
  node.wait(71h);
  EXPECT_EQ(node.closed(), "");
  node.wait(1h);
  EXPECT_EQ(node.closed(), "Xid 119@1:expired");
}

TEST(Switch, ClosesOnARebootOnceItIsPresentAndAGpuAnswers) {
  auto node = FakeNode::running();
  node.log(kFatalSxid);
  EXPECT_EQ(node.in_service(), "nnn");
  node.bus->push_back({.pci = {.bus = 0x80}, .is_switch = true});
  node.log(kDriverLoads);
  node.observe();
  node.bus->pop_back();
  node.reboot();
  node.observe();
  EXPECT_EQ(node.closed(), "");
  node.bus->push_back({.pci = {.bus = 0x80}, .is_switch = true});
  node.observe();
  EXPECT_EQ(node.closed(), "SXid 20034@112:reboot");
}

TEST(RebootDemand, ClosesOnlyOnARebootOnceAnyGpuAnswers) {
  auto node = FakeNode::running();
  node.log(recovery(0, 0, 2));
  node.log(kDriverLoads);
  node.observe();
  node.reboot();
  node.gpus.clear();
  node.observe();
  EXPECT_EQ(node.closed(), "");
  node.plug(2, "GPU-2");
  node.observe();
  EXPECT_EQ(node.closed(), "Xid 154@node:reboot");
}

TEST(Inspection, KeepsTheGpuOutThroughReloadsAndReboots) {
  auto node = FakeNode::running();
  node.log(xid(1, 64));
  node.log(kDriverLoads);
  node.observe();
  EXPECT_EQ(node.only_incident().severity, Health::kUnhealthy);
  node.reboot();
  node.observe();
  node.wait(24h * 90);
  node.reboot();
  node.observe();
  EXPECT_EQ(node.only_incident().severity, Health::kUnhealthy);
  EXPECT_EQ(node.in_service(), "yny");
}

TEST(Inspection, ClosesOnAnotherCardOrTheOperator) {
  auto node = FakeNode::running();
  node.log(xid(1, 64) + "\n" + xid(2, 64));
  node.reboot();
  node.plug(1, "GPU-new");
  node.observe();
  node.tell(SetHealthy{.gpu = "GPU-2"});
  EXPECT_EQ(node.closed(), "Xid 64@1:replaced Xid 64@2:operator");
}

TEST(Warning, ClosesAfterADayWithoutARepeat) {
  auto node = FakeNode::running();
  node.log(xid(1, 63));
  node.wait(23h);
  node.log(xid(1, 63));
  node.wait(23h);
  EXPECT_EQ(node.gpu(1).health, Health::kDegraded);
  node.restart_agent();
  node.wait(1h);
  EXPECT_EQ(node.closed(), "Xid 63@1:quiet");
}

TEST(Warning, TimeWithoutAReadableLogIsNotQuiet) {
  for (const Fact& gap : {Fact(LogUnreadable{"denied"}), Fact(RecordsLost{5})}) {
    auto node = FakeNode::running();
    node.log(xid(1, 63));
    node.wait(20h);
    node.tell(gap);
    node.wait(20h);
    EXPECT_EQ(node.open(), "Xid 63@1");
  }
}

TEST(Warning, AJumpOfTheWallClockIsNotQuiet) {
  auto node = FakeNode::running();
  node.log(xid(1, 63));
  node.now.wall += 24h * 365;
  node.observe();
  EXPECT_EQ(node.open(), "Xid 63@1");
}

TEST(Warning, ClosesOnARebootAnAllClearOrTheOperator) {
  auto node = FakeNode::running();
  node.log("nfs: server a not responding, still trying\nnfs: server b not responding, still trying");
  node.log(xid(1, 63) + "\n" + xid(2, 92));
  node.log("nfs: server a OK");
  EXPECT_EQ(node.open(), "nfs@node Xid 63@1 Xid 92@2");
  node.tell(SetHealthy{.gpu = "1"});
  node.reboot();
  EXPECT_EQ(node.closed(), "nfs@node:all_clear Xid 63@1:operator nfs@node:reboot Xid 92@2:reboot");
}

TEST(Condition, ClosesOnAnObservationAndNeverOnAFailedOne) {
  auto node = FakeNode::running();
  node.unplug(1);
  node.observe();
  node.plug(1, "GPU-1");
  const auto answering = std::exchange(node.gpus, {});
  node.observe(5);
  node.reboot();
  node.observe();
  EXPECT_EQ(node.open(), "missing@1");
  node.gpus = answering;
  node.observe();
  EXPECT_EQ(node.closed(), "missing@1:observed");
}

TEST(Condition, TheOperatorAcceptsTheSmallerInventory) {
  for (const bool still_on_bus : {true, false}) {
    auto node = FakeNode::running();
    still_on_bus ? node.silence(1) : node.unplug(1);
    node.observe(3);
    node.tell(SetHealthy{.gpu = "1"});
    EXPECT_EQ(node.report().retired, std::vector{address(1)});
    node.wait(48h);
    node.reboot();
    node.observe(5);
    EXPECT_EQ(node.closed(), "missing@1:operator");
    EXPECT_EQ(node.report().health, Health::kHealthy);
    EXPECT_EQ(node.in_service(), "yy");
  }
}

TEST(Drill, ClosesAtItsEndOnARebootOrTheOperator) {
  auto node = FakeNode::running();
  node.tell(StartDrill{.gpu = "0", .length = 10min});
  node.inject(xid(1, 79));
  node.tell(StartDrill{.gpu = "2", .length = 24h});
  node.wait(9min);
  EXPECT_EQ(node.closed(), "");
  node.wait(1min);
  EXPECT_EQ(node.closed(), "drill Xid 119@0:drill_ended");
  node.wait(109min);
  EXPECT_EQ(node.open(), "drill Xid 79@1 drill Xid 119@2");
  node.wait(1min);
  node.tell(SetHealthy{.gpu = "2"});
  node.tell(StartDrill{.gpu = "0"});
  node.reboot();
  EXPECT_EQ(node.closed(),
            "drill Xid 119@0:drill_ended drill Xid 79@1:drill_ended drill Xid 119@2:operator drill Xid 119@0:reboot");
}

TEST(Moves, ACardTakesItsIncidentsAlong) {
  auto node = FakeNode::running();
  node.log(xid(1, 64));
  node.reboot();
  node.plug(1, "GPU-2");
  node.plug(2, "GPU-1");
  node.observe();
  EXPECT_EQ(node.open(), "Xid 64@2");
  EXPECT_EQ(node.gpu(1).health, Health::kHealthy);
}

TEST(Moves, AVanishedAddressRetiresWhenThereAreNoFewerGpus) {
  auto node = FakeNode::running();
  node.log(xid(1, 79));
  node.reboot();
  node.unplug(1);
  node.plug(5, "GPU-new");
  const auto answering = std::exchange(node.gpus, {});
  node.observe(4);
  EXPECT_EQ(node.open(), "Xid 79@1") << "the driver has not said where the card is";
  node.gpus = answering;
  node.observe();
  EXPECT_EQ(node.closed(), "Xid 79@1:replaced");
  EXPECT_EQ(node.report().retired, std::vector{address(1)});
  node.wait(24h);
  EXPECT_TRUE(node.report().retired.empty());
}

TEST(Moves, ANeighbourThatMovesUpIsNoReplacement) {
  auto node = FakeNode::running();
  node.log(xid(1, 79));
  node.reboot();
  node.unplug(2);
  node.plug(1, "GPU-2");
  node.observe(3);
  EXPECT_EQ(node.open(), "Xid 79@2 missing@2");
  EXPECT_EQ(node.report().incidents[1].uuid, "GPU-1");
  EXPECT_EQ(node.in_service(), "yyn");
}

TEST(Moves, NoAddressRetiresWithoutAnEarlierInventory) {
  FakeNode node;
  node.log(xid(9, 79));
  node.reboot();
  node.observe(3);
  EXPECT_EQ(node.open(), "Xid 79@9");
}

TEST(Moves, RenumberingHidesNoDeadCard) {
  auto node = FakeNode::running();
  node.log(xid(1, 79));
  node.reboot();
  for (const int gpu : {0, 1, 2}) node.unplug(gpu);
  node.plug(4, "GPU-0");
  node.plug(6, "GPU-2");
  node.observe(3);
  EXPECT_EQ(node.open(), "Xid 79@1 missing@1");
  EXPECT_EQ(node.in_service(), "nyy");
}

}  // namespace
}  // namespace gpuwitness
