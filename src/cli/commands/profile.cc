#include "cli/command.h"
#include "cli/profiling.h"
#include "cli/setup.h"

namespace gpuwitness::cli {
namespace {

int profile(const Arguments& arguments) {
  const auto options = hardware_options(arguments);
  if (!options) return report_error(options.error(), kExitWrongCall);
  const auto made = make_profile(arguments, *options);
  if (!made) return made.error();
  const auto written = write_profile(arguments, *made);
  return written ? 0 : report_error(written.error(), kExitFailed);
}

}  // namespace

Command profile_command() {
  return {.name = "profile",
          .summary = "Write down what this node is, for run --profile or beside a benchmark",
          .options = profiling_options(),
          .run = profile,
          .footer = "Observation fills only the fields that you leave out, and names them."};
}

}  // namespace gpuwitness::cli
