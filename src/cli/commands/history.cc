#include "apps/tools/history.h"

#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

constexpr size_t kHistoryEventsPrinted = 20;
constexpr size_t kChangesPrinted = 40;

std::string describe_device(const GpuDevice& device) {
  std::string text =
      fmt::format("{}, UUID {}, serial {}\n", or_dash(device.model), or_dash(device.uuid), or_dash(device.serial));
  for (const GpuDevice::Place& place : device.places) {
    const bool arrival_is_known = place.since != Time();
    text += fmt::format("  at {}{}\n", place.pci.text(), arrival_is_known ? " from " + plain_time(place.since) : "");
  }
  return text + "\n";
}

int history(const Arguments& arguments) {
  auto past = ask_history(arguments);
  if (!past) return past.error();
  if (arguments.is_set(opt::kGpu)) {
    const auto report = ask_report(arguments);
    if (!report) return report.error();
    auto record = tools::device_history(*past, *report, arguments.text(opt::kGpu));
    if (!record) return report_error(record.error(), kExitFailed);
    past = std::move(*record);
  }
  if (arguments.is_on(opt::kJson)) {
    print_json(*past);
    return 0;
  }
  print(replay_banner(past->replay));
  if (arguments.is_set(opt::kGpu)) print(describe_device(past->devices[0]));
  print(past->incidents.empty() ? "No incidents.\n" : incident_table(past->incidents));
  keep_last(past->events, kHistoryEventsPrinted);
  if (!past->events.empty()) print("\nLatest kernel events\n" + event_table(past->events));
  if (!past->changes.empty()) print("\nLatest changes\n" + change_table(past->changes, kChangesPrinted));
  return 0;
}

}  // namespace

Command history_command() {
  return {.name = "history",
          .summary = "List open and closed incidents, and the latest kernel events and changes",
          .options = {&opt::kGpu, &opt::kJson, &opt::kStateDir, &opt::kConfig},
          .run = history,
          .footer = "With --gpu, which also takes a serial, it lists one GPU's record through all its slots."};
}

}  // namespace gpuwitness::cli
