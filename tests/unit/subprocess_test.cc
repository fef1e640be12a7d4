#include "platform/os/subprocess.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include "base/text.h"
#include "platform/os/event.h"
#include "platform/os/log.h"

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

TEST(Subprocess, ReadsMoreThanAPipeHoldsAfterASilence) {
  const Output output = Subprocess().run(shell("sleep 0.3; head -c 1000000 /dev/zero >&2"), 60s);
  EXPECT_EQ(output.end, Output::End::kExited);
  EXPECT_EQ(output.err.size(), 1000000U);
}

TEST(Subprocess, SleepsWhileAProgramIsSilent) {
  const auto wake_ups = [] {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
  };
  const auto before = wake_ups();
  EXPECT_EQ(Subprocess().run(shell("sleep 1"), 60s).end, Output::End::kExited);
  EXPECT_LT(wake_ups() - before, 12);  // polling would take 20
}

TEST(Subprocess, LogsEachCommandButNoSecret) {
  Job plain = shell("exit 9");
  plain.logs_arguments = true;
  log_level = LogLevel::kDebug;
  testing::internal::CaptureStderr();
  Subprocess().run_all({plain, shell("true secret")}, 60s);
  const std::string logged = testing::internal::GetCapturedStderr();
  log_level = LogLevel::kInfo;
  EXPECT_TRUE(contains(logged, "debug: sh -c exit 9: exit status 9 after ")) << logged;
  EXPECT_TRUE(contains(logged, "debug: sh: exit status 0 after ")) << logged;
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
