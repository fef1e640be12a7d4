#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

int status(const Arguments& arguments) {
  const auto report = ask_report(arguments);
  if (!report) return report.error();
  if (arguments.is_on("json")) {
    print_json(*report);
  } else {
    print(describe(*report));
  }
  return exit_status(report->health);
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .summary = "Show the running agent's report",
          .options = {"json", "state-dir", "config"},
          .run = status,
          .footer = "Exit status: 0 healthy, 1 degraded, 2 unhealthy, 3 could not tell."};
}

}  // namespace gpuwitness::cli
