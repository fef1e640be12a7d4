#include "sources/kernel_log/live/batch.h"

#include <gtest/gtest.h>

namespace gpuwitness::kernel_log {
namespace {

void add(Batch& batch, const KernelEvent& event, size_t times = 1) {
  for (size_t i = 0; i < times; ++i) {
    KernelEvent copy = event;
    batch.add(copy);
  }
}

KernelEvent xid(int code, uint8_t bus) { return {.code = code, .pci = Pci{.bus = bus}}; }

TEST(Batch, AStormIsCountedInFullAndHidesNoOtherFault) {
  Batch batch;
  add(batch, xid(13, 1), 1000);
  add(batch, xid(13, 2));
  add(batch, xid(79, 1));
  ASSERT_EQ(batch.events.size(), Batch::kMaxUnmergedEvents + 2);
  EXPECT_EQ(batch.events[Batch::kMaxUnmergedEvents - 1].times, 1000 - Batch::kMaxUnmergedEvents + 1);
  EXPECT_EQ(batch.events.back().code, 79);
}

TEST(Batch, AFaultAfterAResetIsNotCountedBeforeIt) {
  Batch batch;
  add(batch, xid(119, 1), 1000);
  add(batch, {.role = KernelEvent::Role::kDriverLoaded});
  add(batch, xid(119, 1), 5);
  EXPECT_EQ(batch.events.back().code, 119);
  EXPECT_EQ(batch.events.back().times, 5);
}

TEST(Batch, OldLinesKeepTheirOwnTimes) {
  Batch batch;
  KernelEvent old = xid(119, 1);
  old.backlog = true;
  add(batch, old, 1000);
  EXPECT_EQ(batch.events.size(), 1000);
}

}  // namespace
}  // namespace gpuwitness::kernel_log
