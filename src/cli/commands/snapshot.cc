#include "apps/tools/diff.h"
#include "cli/command.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "sources/gpu/observer.h"

namespace gpuwitness::cli {
namespace {

int snapshot(const Arguments& arguments) {
  if (arguments.is_flag(opt::kReplay)) {
    auto frame = tools::read_last_frame(arguments.text(opt::kReplay));
    if (!frame) return report_error(frame.error(), kExitCannotTell);
    frame->replay = true;
    print_json(*frame);
    return 0;
  }
  const auto options = hardware_options(arguments);
  if (!options) return report_error(options.error(), kExitWrongCall);
  const Frame frame{gpu::Observer(*options).observe_patiently()};
  print_json(frame);
  if (!options->probe || frame.responded()) return 0;
  return report_error({fmt::format("no GPU answers: {}\n  gpuwitness doctor says more.", frame.problem)},
                      kExitCannotTell);
}

}  // namespace

Command snapshot_command() {
  return {.name = "snapshot",
          .summary = "Print one observation of every GPU as JSON",
          .options = observing_options({&opt::kJson, &opt::kReplay}),
          .run = snapshot,
          .footer = "With --replay, it prints the recording's last snapshot. Exit status 3: no GPU answered."};
}

}  // namespace gpuwitness::cli
