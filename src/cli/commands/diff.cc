#include "apps/tools/diff.h"

#include "cli/command.h"
#include "cli/describe.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

int diff(const Arguments& arguments) {
  const auto& paths = arguments.operands();
  if (paths.empty()) return report_error({"diff needs two snapshots, or one recording"}, kExitWrongCall);
  const auto difference =
      paths.size() == 1 ? tools::diff_recording(paths[0]) : tools::diff_snapshots(paths[0], paths[1]);
  if (!difference) return report_error(difference.error(), kExitCannotTell);
  if (arguments.is_on(opt::kJson)) {
    print_json(*difference);
  } else {
    print(replay_banner(difference->replay));
    print(difference->changes.empty() ? "No change.\n" : change_table(difference->changes));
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
