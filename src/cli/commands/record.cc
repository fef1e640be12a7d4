#include "apps/tools/record.h"

#include "base/text.h"
#include "cli/command.h"
#include "cli/setup.h"
#include "platform/os/log.h"

namespace gpuwitness::cli {
namespace {

int record(const Arguments& arguments) {
  if (arguments.operands().empty())
    return report_error({"record needs the FILE to write, or - for standard output"}, kExitWrongCall);
  const auto hardware = hardware_options(arguments);
  if (!hardware) return report_error(hardware.error(), kExitWrongCall);
  const auto recorded = tools::record({.path = arguments.operands().front(),
                                       .kernel_log = arguments.text(opt::kKernelLog),
                                       .hardware = *hardware,
                                       .length = arguments.duration(opt::kFor)});
  if (!recorded) return report_error(recorded.error(), kExitFailed);
  os::log("recorded {}", counted(recorded->frames, "snapshot"));
  const bool all_failed = recorded->frames > 0 && recorded->failed_frames == recorded->frames;
  if (all_failed) return report_error({"no GPU answered in any of them: " + recorded->last_problem}, kExitCannotTell);
  return 0;
}

}  // namespace

Command record_command() {
  return {.name = "record",
          .summary = "Write a series of snapshots and kernel events as JSON Lines",
          .options = observing_options({&opt::kFor}),
          .operands = "FILE",
          .max_operands = 1,
          .run = record,
          .footer = "It runs until interrupted, or for --for. Play the file with gpuwitness run --replay FILE."};
}

}  // namespace gpuwitness::cli
