#include "apps/tools/calibrate.h"

#include <unistd.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/profiling.h"
#include "cli/setup.h"
#include "platform/os/foreground.h"
#include "platform/os/log.h"

namespace gpuwitness::cli {
namespace {

constexpr int kExitCannotRun = 127;  // as a shell's

bool can_write_file(const std::string& path) {
  return !os::is_folder(path) && ::access(os::parent_of(path).c_str(), W_OK) == 0;
}

int calibrate(const Arguments& arguments) {
  if (arguments.operands().empty())
    return report_error({"calibrate needs a command: gpuwitness calibrate -- CMD..."}, kExitWrongCall);
  auto hardware = hardware_options(arguments);
  if (!hardware) return report_error(hardware.error(), kExitWrongCall);
  if (!arguments.is_flag(opt::kInterval)) hardware->interval = 1s;
  // A wrong path must not come to light only after a long measurement.
  const std::optional<std::string> output = profile_path(arguments);
  if (output && !can_write_file(*output))
    return report_error({fmt::format("cannot write {}; choose another --output", sanitize(*output))}, kExitWrongCall);
  auto profile = make_profile(arguments, *hardware);
  if (!profile) return profile.error();

  const auto conditions = tools::run_under_observation(arguments.operands(), *hardware, [&](const os::Fd& terminated) {
    return os::run_in_foreground(arguments.operands(), /*output_to_stderr=*/!output, terminated);
  });
  if (!conditions) return report_error(conditions.error(), kExitCannotRun);
  for (const std::string& warning : tools::warnings_about(*conditions)) os::log("{}", warning);
  tools::add_conditions(*profile, *conditions);

  const int command_status = conditions->exit_status;
  const auto written = write_profile(arguments, *profile);
  if (!written) return report_error(written.error(), command_status != 0 ? command_status : kExitFailed);
  return command_status;
}

}  // namespace

Command calibrate_command() {
  return {.name = "calibrate",
          .summary = "Run a command, and write a profile with the conditions under which it ran",
          .options = profiling_options(),
          .operands = "-- CMD...",
          .max_operands = SIZE_MAX,
          .run = calibrate,
          .footer =
              "It observes each second unless --interval is given, and exits with CMD's status.\n"
              "Without --output, the profile goes to standard output and CMD's output to standard error."};
}

}  // namespace gpuwitness::cli
