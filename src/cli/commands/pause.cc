#include <thread>

#include "apps/agent/control.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "platform/os/clock.h"

namespace gpuwitness::cli {
namespace {

constexpr Duration kMaxObservationTime = 5min;

// The first report that shows the pause in effect, or the latest one after `timeout`.
OrExit<Report> wait_until_paused(const Arguments& arguments, Duration timeout) {
  const Duration deadline = os::now().uptime + timeout;
  auto report = ask_report(arguments);
  while (report && !report->paused_until && os::now().uptime < deadline) {
    std::this_thread::sleep_for(20ms);
    report = ask_report(arguments);
  }
  return report;
}

int pause(const Arguments& arguments) {
  const auto length = arguments.duration(opt::kFor);
  if (length.has_value() == arguments.is_on(opt::kResume))
    return report_error({"pause takes either --for, as in pause --for 30m, or --resume"}, kExitWrongCall);
  const Pause command{length.value_or(0ms)};  // a pause of no length ends the present one
  const auto reply = send_command(arguments, agent::kPauseRoute, to_json_text(command));
  if (!reply) return reply.error();
  // The caller is about to unload the driver, so an observation that is under way must end first.
  const auto report = wait_until_paused(arguments, std::min(length.value_or(0ms), kMaxObservationTime));
  if (!report) return report.error();
  if (length && !report->paused_until) {
    return report_error({"an observation is still under way, so the GPUs may be in use; pause for longer"},
                        kExitCannotTell);
  }
  if (arguments.is_on(opt::kJson)) {
    print_json(*report);
  } else {
    print(report->paused_until ? fmt::format("Observation is paused until {}. The kernel log is still read.\n",
                                             plain_time(*report->paused_until))
                               : "Observation goes on.\n");
  }
  return 0;
}

}  // namespace

Command pause_command() {
  return {
      .name = "pause",
      .summary = "Stop observing for a while, so that an upgrade or reset finds the GPUs unused",
      .options = {&opt::kFor, &opt::kResume, &opt::kJson, &opt::kStateDir, &opt::kConfig},
      .run = pause,
      .footer =
          "It returns once observation has stopped. A pause outlasts a restart of the agent, and ends at a reboot."};
}

}  // namespace gpuwitness::cli
