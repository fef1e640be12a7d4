#include <algorithm>

#include "cli/command.h"
#include "cli/describe.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "model/changes.h"
#include "platform/os/log.h"

namespace gpuwitness::cli {
namespace {

int diff(const Arguments& arguments) {
  const auto& paths = arguments.operands();
  if (paths.empty()) return report_error({"diff needs two snapshots, or one recording"}, kExitWrongCall);
  Difference difference;
  std::optional<Frame> previous;
  const auto take = [&](Frame frame) {
    difference.replay = difference.replay || frame.replay;
    if (previous && frame.at < previous->at)
      os::log("the snapshot of {} comes after a newer one", format_time(frame.at));
    if (previous) std::ranges::move(compare(*previous, frame), std::back_inserter(difference.changes));
    previous = std::move(frame);
    return true;
  };
  for (const std::string& path : paths) {
    const auto read = paths.size() == 1 ? read_frames(path, take) : last_frame(path).map(take).map([](bool) {});
    if (!read) return report_error(read.error(), kExitCannotTell);
  }
  if (arguments.is_on(opt::kJson)) {
    print_json(difference);
  } else {
    print(replay_banner(difference.replay) +
          (difference.changes.empty() ? "No change.\n" : change_table(difference.changes)));
  }
  return 0;
}

}  // namespace

Command diff_command() {
  return {.name = "diff",
          .summary = "Show what changed between two snapshots, or through one recording",
          .options = {&opt::kJson},
          .operands = "A [B]",
          .max_operands = 2,
          .run = diff,
          .footer = "Readings that follow the load are not compared, and clocks only when they moved by 100 MHz."};
}

}  // namespace gpuwitness::cli
