#include "platform/os/subprocess.h"

#include <gtest/gtest.h>

#include "platform/os/event.h"

namespace gpuwitness::os {
namespace {

Job shell(const std::string& script) { return {"target", {"sh", "-c", script}}; }

TEST(Subprocess, GivesBothStreamsAndTheStatus) {
  const Output output = Subprocess().run(shell("echo out; echo err >&2; exit 9"), 60s);
  EXPECT_EQ(output.end, Output::End::kExited);
  EXPECT_EQ(output.status, 9);
  EXPECT_EQ(output.out, "out\n");
  EXPECT_EQ(output.err, "err\n");
}

TEST(Subprocess, KeepsWhatCameBeforeATimeout) {
  const Output output = Subprocess().run(shell("echo row; sleep 600"), 1s);
  EXPECT_EQ(output.end, Output::End::kTimedOut);
  EXPECT_EQ(output.out, "row\n");
}

TEST(Subprocess, StopsAProgramThatPrintsWithoutEnd) {
  const Output output = Subprocess().run({"target", {"yes"}}, 600s);
  EXPECT_EQ(output.end, Output::End::kFailed);
  EXPECT_EQ(output.err, "yes printed more than 4 MiB");
}

TEST(Subprocess, NamesAMissingProgram) {
  EXPECT_EQ(Subprocess().run({"target", {"/no/such"}}, 60s).err, "cannot run /no/such: No such file or directory");
}

TEST(Subprocess, CanBeCancelled) {
  const Event cancel;
  cancel.set();
  EXPECT_EQ(Subprocess(cancel.fd()).run(shell("sleep 600"), 600s).end, Output::End::kTimedOut);
}

}  // namespace
}  // namespace gpuwitness::os
