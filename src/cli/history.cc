#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

constexpr size_t kEventsPrinted = 20;
constexpr size_t kChangesPrinted = 40;

int history(const Arguments& arguments) {
  auto past = ask_history(arguments);
  if (!past) return past.error();
  if (arguments.is_on("json")) {
    print_json(*past);
    return 0;
  }
  print(replay_banner(past->replay));
  print(past->incidents.empty() ? "No incidents.\n" : incident_table(past->incidents));
  keep_last(past->events, kEventsPrinted);
  if (!past->events.empty()) print("\nLatest kernel events\n" + event_table(past->events));
  keep_last(past->changes, kChangesPrinted);
  if (!past->changes.empty()) print("\nLatest changes\n" + change_table(past->changes));
  return 0;
}

}  // namespace

Command history_command() {
  return {.name = "history",
          .summary = "List open and closed incidents, and the latest kernel events and changes",
          .options = {"json", "state-dir", "config"},
          .run = history};
}

}  // namespace gpuwitness::cli
