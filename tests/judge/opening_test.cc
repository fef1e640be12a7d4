// How incidents open, escalate and take GPUs out of service.
#include "fake_node.h"

namespace gpuwitness {
namespace {

catalog::Policy policy(std::string_view yaml) { return catalog::read_policy(parse_document(yaml).value()).value(); }

TEST(Opening, TwoGpusFailAndBothAreNamed) {
  auto node = FakeNode::running();
  node.log(xid(0, 119) + "\n" + xid(2, 79) + "\n" + xid(0, 119));
  const Report report = node.report();
  ASSERT_EQ(node.open(), "Xid 119@0 Xid 79@2");
  EXPECT_EQ(report.incidents[0].uuid, "GPU-0");
  EXPECT_EQ(report.incidents[0].count, 2);
  EXPECT_EQ(report.incidents[1].index, 2);
  EXPECT_EQ(node.in_service(), "nyn");
  EXPECT_EQ(report.health, Health::kUnhealthy);
  EXPECT_EQ(report.node_health, Health::kHealthy) << "one fault is one alert";
}

TEST(Opening, FollowersJoinTheirCause) {
  auto node = FakeNode::running();
  node.log(xid(0, 119) + "\n" + recovery(0, 0, 1));
  node.log(xid(1, 79) + "\nNVRM: GPU 0000:11:00.0: GPU has fallen off the bus.");
  node.log(recovery(2, 0, 1));
  EXPECT_EQ(node.open(), "Xid 119@0 Xid 79@1 Xid 154@2");
  EXPECT_EQ(node.report().incidents[0].lines.size(), 2);
  EXPECT_EQ(node.report().incidents[0].action, Action::kReboot);
  EXPECT_EQ(node.report().incidents[2].action, Action::kResetGpu);
}

TEST(Opening, ApplicationFaultsNameTheProcessAndOpenNothing) {
  auto node = FakeNode::running();
  node.log(xid(0, 31, "pid=77, name=ray::Worker, Ch 00000008") +
           "\nOut of memory: Killed process 5 (a) b) total-vm:1kB");
  EXPECT_EQ(node.report().health, Health::kHealthy);
  ASSERT_EQ(node.changes.events.size(), 2);
  EXPECT_EQ(node.changes.events[0].process, "ray::Worker");
  EXPECT_EQ(node.changes.events[1].process, "a) b");
}

TEST(Opening, ADemandForARebootIsOneIncidentOfTheNode) {
  auto node = FakeNode::running();
  node.log(xid(1, 79));
  for (const int gpu : {0, 1, 2}) node.log(recovery(gpu, 0, 2));
  EXPECT_EQ(node.open(), "Xid 79@1 Xid 154@node");
  EXPECT_EQ(node.gpu(0).health, Health::kHealthy);
  EXPECT_EQ(node.report().node_health, Health::kUnhealthy);
  EXPECT_EQ(node.in_service(), "nnn");
}

TEST(Opening, AnUnknownAddressAlertsAndOutlastsARebootWithoutIt) {
  auto node = FakeNode::running();
  node.log(xid(9, 79));
  EXPECT_EQ(node.gpu(9).health, Health::kUnhealthy);
  node.reboot();
  node.observe(5);
  EXPECT_EQ(node.open(), "Xid 79@9");
  node.tell(SetHealthy{.gpu = "19:00.0"});
  EXPECT_EQ(node.in_service(), "yyy");
  EXPECT_EQ(node.report().retired, std::vector{address(9)});
}

TEST(Opening, AnUnknownCodeDegrades) {
  auto node = FakeNode::running();
  node.log(xid(1, 999));
  EXPECT_EQ(node.only_incident().severity, Health::kDegraded);
  EXPECT_EQ(node.in_service(), "yyy");
}

TEST(Opening, AFatalLineRaisesAWarningOfTheSameCode) {
  auto node = FakeNode::running();
  node.log(xid(1, 149, "NETIR Nonfatal XC0 i0 Link 01"));
  EXPECT_EQ(node.only_incident().severity, Health::kDegraded);
  node.log(xid(1, 149, "NETIR Fatal   XC0 i0 Link 01"));
  node.log(xid(1, 149, "NETIR Nonfatal XC0 i0 Link 01"));
  node.wait(48h);
  EXPECT_EQ(node.only_incident().severity, Health::kUnhealthy);
  EXPECT_EQ(node.only_incident().action, Action::kResetGpu);
}

TEST(Opening, TheSameFaultAfterSetHealthyIsANewIncident) {
  auto node = FakeNode::running();
  node.log(xid(1, 119));
  const std::string first = node.only_incident().id;
  node.tell(SetHealthy{.all = true});
  node.log(xid(1, 119));
  EXPECT_NE(node.only_incident().id, first);
  EXPECT_EQ(node.only_incident().count, 1);
}

TEST(Opening, NonsenseCannotGrowTheStateWithoutBoundOrHideARealFault) {
  auto node = FakeNode::running();
  for (int code = 1000; code < 4000; ++code) node.log(xid(0, code));
  node.log(xid(1, 119));
  EXPECT_LT(node.state.open.size(), 600);
  EXPECT_EQ(node.in_service(), "yny");
  uint64_t total = 0;
  for (const auto& [key, count] : node.report().event_counts) total += count;
  EXPECT_EQ(total, 3001);
}

void fail_and_reboot(FakeNode& node, const std::string& line) {
  node.log(line);
  node.reboot();
  node.observe();
}

TEST(Escalation, AFaultThatSurvivesTwoRebootsNeedsInspection) {
  auto node = FakeNode::running();
  fail_and_reboot(node, xid(1, 79));
  node.log(xid(1, 79));
  EXPECT_EQ(node.only_incident().action, Action::kReboot);
  fail_and_reboot(node, xid(1, 79));
  node.log(xid(1, 79));
  EXPECT_EQ(node.only_incident().action, Action::kInspectHardware);
}

TEST(Escalation, OneCardsRebootsDoNotEscalateAnothers) {
  auto node = FakeNode::running();
  fail_and_reboot(node, xid(2, 79));
  fail_and_reboot(node, xid(1, 79));
  fail_and_reboot(node, xid(1, 79));
  node.log(xid(2, 79));
  EXPECT_EQ(node.only_incident().action, Action::kReboot);
}

TEST(Escalation, ANewCardInTheSlotStartsAfresh) {
  auto node = FakeNode::running();
  fail_and_reboot(node, xid(1, 79));
  node.log(xid(1, 79));
  node.reboot();
  node.plug(1, "GPU-new");
  node.log(xid(1, 79));
  node.observe();
  EXPECT_EQ(node.only_incident().action, Action::kReboot);
}

TEST(Escalation, OldFaultsEchoesAndDrillsDoNotCount) {
  const std::string lines[] = {recovery(1, 0, 1), "NVRM: GPU 0000:11:00.0: RmInitAdapter failed!",
                               "12,1,1,-;" + xid(1, 79)};
  for (const std::string& line : lines) {
    auto node = FakeNode::running();
    fail_and_reboot(node, line);
    fail_and_reboot(node, line);
    node.log(line.starts_with("12,") ? xid(1, 79) : line);
    EXPECT_NE(node.only_incident().action, Action::kInspectHardware) << line;
  }
  auto node = FakeNode::running();
  fail_and_reboot(node, xid(1, 79));
  node.wait(24h * 31);
  fail_and_reboot(node, xid(1, 79));
  node.log(xid(1, 79));
  EXPECT_EQ(node.only_incident().action, Action::kReboot);
}

TEST(Escalation, LinesOfEarlierBootsCountAndOpenNothing) {
  FakeNode node;
  for (const char* boot : {"a", "b"}) node.log(xid(1, 79), [&](KernelEvent& event) { event.earlier_boot = boot; });
  node.observe();
  EXPECT_EQ(node.report().health, Health::kHealthy);
  node.log(xid(1, 79));
  EXPECT_EQ(node.only_incident().action, Action::kInspectHardware);
}

TEST(Missing, NeedsThreeAnswersOfOthersOrSysfs) {
  auto node = FakeNode::running();
  node.silence(0);
  node.observe(2);
  EXPECT_EQ(node.open(), "");
  node.observe();
  node.device(1).all_ones = true;
  node.observe();
  EXPECT_EQ(node.open(), "missing@0 missing@1");
  EXPECT_EQ(node.report().incidents[0].uuid, "GPU-0");
}

TEST(Missing, AnEmptySysfsBesideAnAnsweringDriverIsOurOwnTrouble) {
  auto node = FakeNode::running();
  node.bus->clear();
  node.observe(5);
  EXPECT_EQ(node.report().health, Health::kHealthy);
}

TEST(Missing, APassedThroughGpuIsNot) {
  auto node = FakeNode::running();
  node.silence(1);
  node.device(1).driver = "vfio-pci";
  node.observe(5);
  EXPECT_EQ(node.report().health, Health::kHealthy);
}

TEST(Missing, AGpuKeepsItsNumberWhenTheDriverCountsAnew) {
  auto node = FakeNode::running();
  node.unplug(1);
  node.card(2).index = 1;
  node.observe();
  node.log(xid(2, 119));
  EXPECT_EQ(node.report().incidents[0].index, 1);
  EXPECT_EQ(node.report().incidents[1].index, 2);
  EXPECT_TRUE(node.tell(SetHealthy{.gpu = "1"}));
  EXPECT_EQ(node.closed(), "missing@1:operator");
}

TEST(Blind, AnUnreadableLogAlertsAtOnceAndWithdrawsNothing) {
  auto node = FakeNode::running();
  node.tell(LogUnreadable{"denied"});
  EXPECT_EQ(node.report().node_health, Health::kUnhealthy);
  EXPECT_EQ(node.gpu(0).health, Health::kUnknown);
  EXPECT_EQ(node.in_service(), "yyy");
  node.reach_log_end();
  EXPECT_EQ(node.closed(), "blind@node:observed");
}

TEST(Blind, ASilentDriverAlertsAfterFifteenMinutesAndWithdrawsNothing) {
  auto node = FakeNode::running();
  const auto answering = std::exchange(node.gpus, {});
  node.observe(5);
  node.wait(14min);
  node.restart_agent();
  EXPECT_EQ(node.open(), "");
  node.wait(1min);
  EXPECT_EQ(node.open(), "blind@node");
  EXPECT_EQ(node.in_service(), "yyy");
  node.gpus = answering;
  node.observe();
  EXPECT_EQ(node.closed(), "blind@node:observed");
}

TEST(Healthy, NeedsTheLogAndAnAnswerUnlessTurnedOff) {
  FakeNode node;
  node.tell(node.snapshot());
  EXPECT_EQ(node.gpu(0).health, Health::kUnknown);
  node.settings.reads_log = false;
  EXPECT_EQ(node.gpu(0).health, Health::kHealthy);
  node.reboot();
  node.gpus.clear();
  node.observe();
  EXPECT_EQ(node.gpu(0).health, Health::kUnknown);
  node.settings.probes_hardware = false;
  node.observe();
  EXPECT_EQ(node.gpu(0).health, Health::kHealthy);
}

TEST(InService, ADrillAlertsWithdrawsNothingAndTakesInNoRealEvent) {
  auto node = FakeNode::running();
  node.inject(xid(1, 119));
  node.inject(recovery(1, 0, 2));
  EXPECT_EQ(node.gpu(1).health, Health::kUnhealthy);
  EXPECT_EQ(node.in_service(), "yyy");
  node.log(recovery(1, 0, 1));
  node.log(xid(1, 119));
  EXPECT_EQ(node.open(), "drill Xid 119@1 drill Xid 154@node Xid 154@1 Xid 119@1");
  EXPECT_EQ(node.in_service(), "yny");
}

TEST(InService, HostProblemsWithdrawNothingWhateverTheirClass) {
  auto node = FakeNode::running();
  node.log("NVRM: API mismatch: the client has the version 1\nwatchdog: BUG: soft lockup - CPU#3 stuck");
  node.tell(LedgerStatus{"disk full"});
  EXPECT_EQ(node.open(), "driver_mismatch@node lockup@node storage@node");
  EXPECT_EQ(node.report().node_health, Health::kDegraded);
  EXPECT_EQ(node.in_service(), "yyy");
}

TEST(InService, ALineFromBeforeTheInstallOnlyAlertsWhileTheGpuAnswersAndDemandsNothing) {
  const auto old = [](KernelEvent& event) { event.backlog = true; };
  FakeNode node(4);
  for (const int gpu : {0, 1, 2, 3}) node.log(xid(gpu, 119), old);
  node.set(1, Field::kRecoveryAction, "Reset");
  node.silence(2);
  node.observe();
  EXPECT_EQ(node.gpu(0).health, Health::kUnhealthy);
  EXPECT_EQ(node.in_service(), "ynny");
  node.observe(2);
  node.restart_agent();
  node.log(xid(3, 119), old);
  EXPECT_EQ(node.in_service(), "ynnn") << "a line from while the agent was down is not from before the install";
}

TEST(Policy, ChangesAClassOrAnAction) {
  auto node = FakeNode::running();
  node.settings.policy = policy("xid: {63: {class: fatal}, 109: {class: application}, 119: {action: reset_gpu}}");
  node.log(xid(0, 63) + "\n" + xid(1, 109) + "\n" + xid(2, 119));
  EXPECT_EQ(node.in_service(), "nyn");
  EXPECT_EQ(node.report().incidents.at(1).action, Action::kResetGpu);
}

TEST(Policy, MakesRepeatsInAWindowCountPerGpu) {
  auto node = FakeNode::running();
  node.settings.policy = policy("xid: {31: {class: fatal, repeats: 3, within: 10m}}");
  node.log(xid(0, 31) + "\n" + xid(0, 31) + "\n" + xid(1, 31));
  node.wait(11min);
  node.log(xid(0, 31) + "\n" + xid(0, 31));
  EXPECT_EQ(node.open(), "");
  node.restart_agent();
  node.log(xid(0, 31));
  EXPECT_EQ(node.open(), "Xid 31@0");
  EXPECT_EQ(node.only_incident().action, Action::kResetGpu);
}

}  // namespace
}  // namespace gpuwitness
