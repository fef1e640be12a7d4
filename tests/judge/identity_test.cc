// Which card and which fault a piece of evidence is about.
#include "fake_node.h"
#include "health/state_json.h"

namespace gpuwitness {
namespace {

std::string names(int gpu, std::string_view uuid) {
  return fmt::format("NVRM: GPU at PCI:0000:{:02x}:00: {}\n", address(gpu).bus, uuid);
}

void exchange(FakeNode& node) {
  node.reboot();
  node.plug(0, "GPU-1");
  node.plug(1, "GPU-0");
}

TEST(Identity, TheLogNamesACardOnceForAllItsLines) {
  FakeNode node = FakeNode::running();
  exchange(node);
  node.log(names(0, "GPU-1") + xid(0, 13));
  node.restart_agent();
  node.log(xid(0, 64));
  node.reboot();
  node.observe();
  EXPECT_EQ(node.open(), "Xid 64@0");
  EXPECT_EQ(node.only_incident().uuid, "GPU-1");
}

TEST(Identity, AnotherCardsLineDoesNotTakeOverAnIncident) {
  FakeNode node = FakeNode::running();
  node.log(xid(0, 64));
  exchange(node);
  node.log(names(0, "GPU-1") + xid(0, 64));
  node.observe();
  EXPECT_EQ(node.open(), "Xid 64@1 Xid 64@0");
}

TEST(Identity, AFilledGapIsNotTheNewPlaceOfAVanishedCard) {
  FakeNode node = FakeNode::running();
  node.unplug(2);
  node.observe();
  ASSERT_TRUE(node.tell(SetHealthy{.all = true}));
  node.wait(24h * 7);
  node.log(xid(0, 79));
  node.reboot();
  node.unplug(0);
  node.plug(2, "GPU-new");
  node.observe(3);
  EXPECT_EQ(node.open(), "Xid 79@0 missing@0");
}

TEST(Identity, ABusThatIsRenumberedAndBackLosesNoGpu) {
  FakeNode node = FakeNode::running(2);
  for (const int first : {1, 0, 1}) {
    node.reboot();
    for (const int gpu : {0, 1, 2}) node.unplug(gpu);
    node.plug(first, "GPU-0");
    node.plug(first + 1, "GPU-1");
    node.observe(4);
    EXPECT_EQ(node.open() + node.in_service(), "yy");
  }
}

TEST(Identity, AGpuThatTheLogNamesFirstAtItsNewAddressIsNotMissingAtTheOld) {
  FakeNode node = FakeNode::running(2);
  node.reboot();
  for (const int gpu : {0, 1}) node.unplug(gpu);
  node.plug(2, "GPU-1");
  node.log(names(2, "GPU-1") + xid(2, 119));
  node.observe(4);
  EXPECT_EQ(node.open(), "Xid 119@2 missing@0");
}

TEST(Identity, ADrillDoesNotBringBackAGpuThatWasGivenUp) {
  FakeNode node = FakeNode::running();
  node.silence(2);
  node.device(2).all_ones = true;
  node.observe();
  ASSERT_TRUE(node.tell(SetHealthy{.all = true}));
  node.inject(xid(2, 119));
  node.observe(3);
  EXPECT_EQ(node.open(), "drill Xid 119@2");
  EXPECT_EQ(node.in_service(), "yy");
}

TEST(Identity, AnUnreadableSysfsIsNoAnswer) {
  FakeNode node;
  node.settings.probes_hardware = false;
  node.observe();
  node.log(xid(0, 79));
  node.reboot();
  node.bus.reset();
  node.gpus.clear();
  node.observe();
  EXPECT_EQ(node.open(), "Xid 79@0");
}

TEST(Identity, ALateLookAtAnEarlierDemandIsNotThisFaults) {
  FakeNode node = FakeNode::running();
  node.set(0, Field::kRecoveryAction, std::string("Reset"));
  const Snapshot before_the_reset = node.snapshot();
  node.log(xid(0, 119));
  ASSERT_TRUE(node.tell(before_the_reset));
  node.set(0, Field::kRecoveryAction, std::string("None"));
  node.observe(2);
  EXPECT_EQ(node.open(), "Xid 119@0");
}

TEST(StoredImage, ChangesWithWhatIsStoredAndWithNothingElse) {
  FakeNode node = FakeNode::running();
  const std::string before = health::stored_image(node.state);
  node.wait(15s);
  EXPECT_EQ(health::stored_image(node.state), before);
  node.log(xid(0, 13));
  const std::string after = health::stored_image(node.state);
  EXPECT_NE(after, before);
  node.restart_agent();
  EXPECT_EQ(health::stored_image(node.state), after);
}

}  // namespace
}  // namespace gpuwitness
