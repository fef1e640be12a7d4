// Faults without an Xid, and the look-alikes that are none.
#include <gmock/gmock.h>

#include "catalog/catalog.h"
#include "fake_node.h"

namespace gpuwitness {
namespace {

using testing::HasSubstr;

constexpr std::string_view kStartFails = "NVRM: GPU 0000:11:00.0: RmInitAdapter failed! (0x61:0x56:1770)";
constexpr std::string_view kResetAssert =
    "NVRM: GPU0 nvAssertOkFailedNoLog: Assertion failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062) returned "
    "from x";

void as_backlog(KernelEvent& event) { event.backlog = true; }

FakeNode switched_board(std::string_view model = "B200") {
  FakeNode node(2);
  for (int gpu = 0; gpu < 2; ++gpu) {
    node.card(gpu).model = model;
    node.set(gpu, Field::kFabricState, std::string("Completed"));
  }
  return node;
}

TEST(FailedStart, EndsWithALaterAnswer) {
  FakeNode node = FakeNode::running();
  const Snapshot earlier = node.snapshot();
  node.log(kStartFails);
  std::ignore = node.tell(earlier);
  node.reach_log_end();
  EXPECT_EQ(node.in_service(), "yny");
  node.observe();
  EXPECT_EQ(node.closed(), "init_failed@1:observed");
}

TEST(FailedStart, HasTheRemedyThatTheDriverStates) {
  FakeNode node = FakeNode::running();
  node.silence(1);
  node.log("NVRM: GPU 0000:11:00.0: GPU does not have the necessary power cables connected.");
  node.log(kStartFails);
  EXPECT_THAT(node.only_incident().remedy, HasSubstr("power cables"));
  EXPECT_EQ(node.only_incident().action, Action::kInspectHardware);
  node.reboot();
  node.plug(1, "GPU-1");
  node.observe();
  EXPECT_EQ(node.in_service(), "yyy");
}

TEST(FailedStart, OfAJetsonIsNotEndedByTegrastats) {
  FakeNode node = FakeNode::running(1);
  node.log("nvgpu: 17000000.gpu            ga10b_bootstrap_hs_acr:72   [ERR]  ACR bootstrap failed");
  node.observe(3);
  EXPECT_EQ(node.open(), "init_failed@node");
}

TEST(DriverMismatch, EndsWhenTheDriverAnswers) {
  FakeNode node = FakeNode::running(1);
  node.silence(0);
  node.log("NVRM: API mismatch: the client has the version 550.1, but");
  node.observe(3);
  EXPECT_EQ(node.open(), "driver_mismatch@node");
  node.plug(0, "GPU-0");
  node.observe();
  EXPECT_EQ(node.closed(), "driver_mismatch@node:observed");
}

TEST(DriverError, AlertsAndTakesNoGpuOutOnAGuess) {
  FakeNode node = FakeNode::running();
  node.log(kResetAssert);
  node.observe(3);
  EXPECT_EQ(node.report().node_health, Health::kUnhealthy);
  EXPECT_EQ(node.in_service(), "yyy");
  node.reboot();
  node.observe();
  EXPECT_EQ(node.closed(), "driver_error@node:reboot");
}

TEST(DriverError, AfterAGpusFaultIsPartOfIt) {
  FakeNode node = FakeNode::running();
  node.log(xid(1, 62));
  node.log(kResetAssert);
  EXPECT_EQ(node.only_incident().action, Action::kResetGpu);
  EXPECT_EQ(node.only_incident().lines.size(), 2);
}

TEST(DriverError, AHangOutlastsTheResetOfAnotherGpu) {
  FakeNode node = FakeNode::running();
  node.log(xid(1, 119));
  node.log("NVRM: knvlinkDiscoverPostRxDetLinks_GH100: Getting peer0's postRxDetLinkMask failed!");
  node.log(recovery(1, 1, 0));
  node.observe();
  EXPECT_EQ(node.open(), "driver_error@node");
}

TEST(DriverError, ThatAsksForARebootOutlastsAReload) {
  FakeNode node = FakeNode::running();
  node.log("NVRM: nvGpuOpsReportFatalError: uvm encountered global fatal error 0x60, requiring os reboot to recover.");
  node.log("NVRM: loading NVIDIA UNIX x86_64 Kernel Module  590.48.01");
  node.observe(2);
  EXPECT_EQ(node.open(), "driver_error@node");
}

TEST(Iommu, MattersOnlyForAGpu) {
  FakeNode node = FakeNode::running();
  node.log("DMAR: [DMA Read NO_PASID] Request device [00:02.0] fault addr 0x70ad5000 [fault reason 0x06]");
  node.log("DMAR: [DMA Write NO_PASID] Request device [12:00.0] fault addr 0x70ad5000 [fault reason 0x05]");
  EXPECT_EQ(node.open(), "pcie_error@2");
  EXPECT_THAT(node.only_incident().remedy, HasSubstr("iommu=pt"));
}

TEST(DrainP2P, IsNoFaultUnlessItLastsAndNeverTakesAGpuOut) {
  FakeNode node = FakeNode::running(1);
  node.set(0, Field::kRecoveryAction, std::string("Drain P2P"));
  node.observe(5);
  EXPECT_EQ(node.open(), "");
  node.wait(6min);
  EXPECT_EQ(node.only_incident().severity, Health::kDegraded);
  node.log(recovery(0, 0, 3));
  EXPECT_EQ(node.in_service(), "y");
  node.log(recovery(0, 3, 0));
  node.set(0, Field::kRecoveryAction, std::string("None"));
  node.observe();
  EXPECT_EQ(node.open(), "");
}

TEST(FabricHealth, IsJudgedApartFromItsState) {
  const struct {
    Field field;
    std::string word;
    Health want;
  } cases[] = {
      {Field::kFabricHealth, "Healthy", Health::kHealthy},
      {Field::kFabricHealth, "Unhealthy", Health::kUnhealthy},
      {Field::kFabricHealth, "Limited Capacity", Health::kDegraded},
      {Field::kFabricBandwidth, "Full", Health::kHealthy},
      {Field::kFabricBandwidth, "Degraded", Health::kDegraded},
      {Field::kFabricRouteUnhealthy, "False", Health::kHealthy},
      {Field::kFabricRouteUnhealthy, "True", Health::kUnhealthy},
      {Field::kFabricMisconfiguration, "None", Health::kHealthy},
      {Field::kFabricMisconfiguration, "No Partition", Health::kUnhealthy},
  };
  for (const auto& c : cases) {
    FakeNode node = switched_board();
    node.set(1, c.field, c.word);
    node.observe(3);
    EXPECT_EQ(node.gpu(1).health, c.want) << c.word;
    node.card(1).readings[c.field] = {};
    node.observe(3);
    EXPECT_EQ(node.gpu(1).health, c.want) << c.word << ", then N/A";
  }
}

TEST(Nvlink, AnExportModelHasEightLinks) {
  for (const auto& [model, want] : {std::pair("NVIDIA H800", ""), {"NVIDIA H100", "link@0 link@1"}}) {
    FakeNode node = switched_board(model);
    for (int gpu = 0; gpu < 2; ++gpu) {
      node.set(gpu, Field::kNvlinksUp, 8.0);
      node.set(gpu, Field::kNvlinksInactive, 10.0);
    }
    node.observe();
    EXPECT_EQ(node.open(), want);
  }
}

TEST(PcieLink, MayNarrowAtIdle) {
  FakeNode node(1);
  node.set(0, Field::kUtilization, 0.0);
  node.set(0, Field::kPcieWidth, 16.0);
  node.observe();
  node.set(0, Field::kPcieWidth, 8.0);
  node.observe(5);
  EXPECT_EQ(node.open(), "");
  node.set(0, Field::kUtilization, 90.0);
  node.observe(3);
  node.set(0, Field::kUtilization, 0.0);
  node.observe();
  EXPECT_EQ(node.open(), "link@0");
}

TEST(Silence, IsUnknownAfterThreeObservationsAndTakesNothingOut) {
  FakeNode node = FakeNode::running(1);
  node.silence(0);
  node.observe(2);
  EXPECT_EQ(node.report().health, Health::kHealthy);
  node.observe();
  EXPECT_EQ(node.report().health, Health::kUnknown);
  node.restart_agent();
  node.observe();
  EXPECT_EQ(node.report().health, Health::kUnknown);
  EXPECT_EQ(node.in_service(), "y");
}

TEST(OldLine, TakesNoGpuOutBecauseTheDriverIsLate) {
  FakeNode node(1);
  node.silence(0);
  node.log(xid(0, 109), as_backlog);
  node.log(recovery(0, 0, 1), as_backlog);
  for (int boot = 0; boot < 2; ++boot) {
    EXPECT_EQ(node.in_service(), "y");
    node.observe(5);
    EXPECT_EQ(node.in_service(), "y");
    node.reboot();
  }
}

TEST(Remedy, EndsItsIncidentOrNamesTheCommandThatDoes) {
  for (int code = 1; code < 200; ++code) {
    FakeNode node = FakeNode::running(1);
    node.log(xid(0, code));
    if (node.open().empty() || code == kRecoveryXid) continue;
    const Incident incident = node.only_incident();
    if (incident.action == Action::kNone) continue;
    if (incident.action == Action::kReboot) {
      node.reboot();
    } else {
      EXPECT_THAT(incident.remedy, HasSubstr("gpuwitness set-healthy --incident " + incident.id)) << code;
      std::ignore = node.tell(SetHealthy{.incident = incident.id});
    }
    node.observe();
    EXPECT_EQ(node.open(), "") << code;
  }
}

TEST(Catalog, SaysWhyItDiffersFromNvidias) {
  for (const int code : {32, 38, 44, 63, 64, 74, 80, 92, 94, 110, 119, 120, 121, 145, 157, 160, 161, 163})
    EXPECT_THAT(std::string(catalog::note(Kind::kXid, code)), HasSubstr("NVIDIA")) << code;
}

TEST(Deadline, IsThatOfTheNextExpiry) {
  FakeNode node = FakeNode::running();
  node.settings.expire_after = 72h;
  EXPECT_FALSE(health::time_to_next_deadline(node.state, node.settings, node.now));
  node.log(xid(0, 63));
  EXPECT_EQ(health::time_to_next_deadline(node.state, node.settings, node.now + 2h), 70h - 10ms);
}

TEST(Notices, ThatAreRefusedShowInTheirSource) {
  FakeNode node = FakeNode::running();
  std::ignore = node.tell(Notices{.all = {{.id = std::string(301, 'x'), .text = "x"}}, .source = "notices"});
  EXPECT_THAT(node.report().sources.back().problem, HasSubstr("at most 300 bytes"));
  std::ignore = node.tell(Notices{.source = "notices"});
  EXPECT_TRUE(node.report().sources.back().up);
}

}  // namespace
}  // namespace gpuwitness
