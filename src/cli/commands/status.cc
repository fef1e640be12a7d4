#include <algorithm>

#include "base/text.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

// Each reads other meanings into an exit status.
enum class Caller : uint8_t { kNagios, kProblemDetector, kProlog, kKured };
constexpr auto names_of(Caller) { return name_list("nagios", "npd", "prolog", "kured"); }

constexpr size_t kProblemDetectorRoom = 76;

// A fault that has outlived a reboot does not get another, or they would never end.
bool has_new_fault(const Report& report) {
  return std::ranges::any_of(report.incidents,
                             [](const Incident& one) { return one.keeps_out_of_service && !one.survived_reboot; });
}

// `report` is null where no agent answers.
int status_for(Caller caller, const Report* report) {
  const Incident* fault = report != nullptr ? worst_out_of_service(*report) : nullptr;
  switch (caller) {
    case Caller::kNagios:
      return report != nullptr ? exit_status(report->health) : kExitCannotTell;
    case Caller::kProblemDetector:
      return fault != nullptr ? 1 : report != nullptr && report->certain ? 0 : 2;
    case Caller::kProlog:
      return fault != nullptr ? 1 : 0;  // anything but 0 drains the node
    case Caller::kKured:
      break;
  }
  return fault != nullptr && fault->action != Action::kInspectHardware && has_new_fault(*report) ? 0
                                                                                                 : 1;  // 0 reboots it
}

std::string one_line(const Report& report) {
  const Incident* worst = worst_out_of_service(report);
  if (worst == nullptr && !report.incidents.empty())
    worst = &*std::ranges::max_element(report.incidents, {}, &Incident::severity);
  if (worst != nullptr) return fmt::format("{}: {}", headline(*worst), name(worst->action));
  const auto unknown = static_cast<size_t>(std::ranges::count(report.gpus, Health::kUnknown, &GpuReport::health));
  if (unknown > 0 && unknown < report.gpus.size())
    return fmt::format("{} of {} unknown", unknown, counted(report.gpus.size(), "GPU"));
  return fmt::format("{} {}", counted(report.gpus.size(), "GPU"), name(report.health));
}

std::string nagios_text(const Report& report) {
  constexpr std::string_view kWords[] = {"OK", "WARNING", "CRITICAL", "UNKNOWN"};
  std::string text =
      fmt::format("GPU {} - {} | unhealthy={};;;0;{}\n", kWords[exit_status(report.health)], one_line(report),
                  std::ranges::count(report.gpus, Health::kUnhealthy, &GpuReport::health), report.gpus.size());
  for (const Incident& one : report.incidents) {
    std::string line = fmt::format("{}: {}. {}\n", headline(one), one.summary, one.remedy);
    std::ranges::replace(line, '|', '/');  // it would begin performance data
    text += line;
  }
  return text;
}

int answer_caller(const Arguments& arguments, Caller caller) {
  const auto report = ask_report(arguments);
  if (!report) {
    print(caller == Caller::kNagios ? "GPU UNKNOWN - no agent answers\n" : "no agent answers\n");
  } else if (arguments.is_on(opt::kJson)) {
    print_json(*report);
  } else {
    print(caller == Caller::kNagios ? nagios_text(*report) : sanitize(one_line(*report), kProblemDetectorRoom) + "\n");
  }
  return status_for(caller, report ? &*report : nullptr);
}

int status(const Arguments& arguments) {
  if (arguments.is_set(opt::kCaller)) {
    const auto caller = arguments.choice(opt::kCaller, all_names<Caller>());
    return caller ? answer_caller(arguments, *from_name<Caller>(*caller))
                  : report_error(caller.error(), kExitWrongCall);
  }
  const auto report = ask_report(arguments);
  if (!report) return report.error();
  if (arguments.is_on(opt::kJson)) {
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
          .options = {&opt::kCaller, &opt::kJson, &opt::kStateDir, &opt::kConfig},
          .run = status,
          .footer = "Exit status without --caller: 0 healthy, 1 degraded, 2 unhealthy, 3 could not tell."};
}

}  // namespace gpuwitness::cli
