#include <algorithm>

#include "apps/tools/reboot.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/terminal.h"
#include "platform/os/clock.h"

namespace gpuwitness::cli {
namespace {

// The programs that can call `status`. Each gives its own meaning to the exit status.
enum class Caller : uint8_t { kNagios, kProblemDetector, kProlog, kKured, kVerify };
constexpr auto names_of(Caller) { return name_list("nagios", "npd", "prolog", "kured", "verify"); }

constexpr size_t kMaxOneLineBytes = 76;  // node-problem-detector cuts a message at 80 bytes, and "..." may follow

// To node-problem-detector, 0 is "no problem", 1 is "problem" and 2 is "unknown".
int problem_detector_status(const Report& report) {
  if (worst_out_of_service(report) != nullptr) return 1;
  return report.certain ? 0 : 2;
}

// kured reboots the node on 0.
int kured_status(const Report& report) {
  const Moment now = os::now();
  return tools::needs_reboot(report, /*booted=*/now.wall - now.uptime) ? 0 : 1;
}

// `report` is null if no agent answers. That must neither drain nor reboot the node.
int status_for(Caller caller, const Report* report) {
  const bool answered = report != nullptr;
  switch (caller) {
    case Caller::kNagios:
      return answered ? exit_status(report->health) : kExitCannotTell;
    case Caller::kProblemDetector:
      return answered ? problem_detector_status(*report) : 2;
    case Caller::kProlog:  // Slurm drains the node on anything but 0
      return answered && (worst_out_of_service(*report) != nullptr || first_set_aside(*report) != nullptr) ? 1 : 0;
    case Caller::kVerify:  // 0 if a load test is due
      return answered && std::ranges::any_of(report->gpus, &GpuReport::awaits_test) ? 0 : 1;
    case Caller::kKured:
      break;
  }
  return answered ? kured_status(*report) : 1;
}

std::string headline_for_programs(const Incident& incident) {
  return fmt::format("{}{}{}", incident.replay ? "REPLAY " : "", incident.drill ? "DRILL " : "",
                     title_on_subject(incident));
}

std::string one_line(const Report& report) {
  const Incident* worst = worst_out_of_service(report);
  if (const GpuReport* gpu = worst == nullptr ? first_set_aside(report) : nullptr)
    return fmt::format("{} {}", gpu_name(gpu->index, gpu->pci), replace_all(standing_of(*gpu), "|", "/"));
  if (worst == nullptr && !report.incidents.empty())
    worst = &*std::ranges::max_element(report.incidents, {}, &Incident::severity);
  if (worst != nullptr) return fmt::format("{}: {}", headline_for_programs(*worst), name(worst->action));
  const auto unknown = static_cast<size_t>(std::ranges::count(report.gpus, Health::kUnknown, &GpuReport::health));
  if (unknown > 0 && unknown < report.gpus.size())
    return fmt::format("{} of {} unknown", unknown, counted(report.gpus.size(), "GPU"));
  return fmt::format("{} {}", counted(report.gpus.size(), "GPU"), name(report.health));
}

std::string nagios_text(const Report& report) {
  constexpr std::string_view kNagiosStates[] = {"OK", "WARNING", "CRITICAL", "UNKNOWN"};
  std::string text =
      fmt::format("GPU {} - {} | unhealthy={};;;0;{}\n", kNagiosStates[exit_status(report.health)], one_line(report),
                  std::ranges::count(report.gpus, Health::kUnhealthy, &GpuReport::health), report.gpus.size());
  for (const Incident& incident : report.incidents) {
    std::string line = fmt::format("{}: {}. {}\n", headline(incident), incident.summary, incident.remedy);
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
    print(caller == Caller::kNagios ? nagios_text(*report) : sanitize(one_line(*report), kMaxOneLineBytes) + "\n");
  }
  return status_for(caller, report ? &*report : nullptr);
}

int status(const Arguments& arguments) {
  if (arguments.is_set(opt::kCaller)) {
    const auto caller = arguments.choice<Caller>(opt::kCaller);
    return caller ? answer_caller(arguments, *caller) : report_error(caller.error(), kExitWrongCall);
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
