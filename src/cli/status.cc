#include <algorithm>

#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/terminal.h"
#include "core/text.h"

namespace gpuwitness::cli {
namespace {

std::string gpu_table(const Report& report) {
  Table table({"GPU", "PCI", "MODEL", "HEALTH", "IN SERVICE", "PROBLEM"});
  for (const GpuReport& gpu : report.gpus) {
    std::vector<std::string> problems;
    for (const Incident& incident : report.incidents) {
      if (incident.pci != gpu.pci && incident.id != gpu.withdrawn_by) continue;
      problems.push_back(fmt::format("{}{}{}", incident.drill ? "DRILL " : "", title(incident.kind, incident.code),
                                     incident.pci == gpu.pci ? "" : " (node)"));
    }
    if (gpu.passed_through) problems.emplace_back("(passed through)");
    table.add({gpu.index ? std::to_string(*gpu.index) : "-", gpu.pci.text(), or_dash(gpu.model), styled(gpu.health),
               gpu.in_service ? "yes" : styled("no", Style::kRed), join(problems, ", ")});
  }
  return table.text();
}

std::string why_unknown(const Report& report) {
  if (report.gpus.empty()) return "No NVIDIA GPU is known on this node.\n";
  if (report.health != Health::kUnknown) return "";
  return "Healthy needs the kernel log read to its end, and an answer from each GPU in this boot.\n";
}

std::string describe(Report report) {
  std::string out = fmt::format("{}: {}\n", styled(report.node, Style::kBold), styled(report.health));
  out += why_unknown(report);
  if (!report.gpus.empty()) out += "\n" + gpu_table(report);
  std::ranges::stable_sort(report.incidents, std::ranges::greater(), &Incident::severity);
  for (const Incident& incident : report.incidents) out += "\n" + cli::describe(incident, report.at, false);
  std::string remarks;
  for (const SourceReport& source : report.sources) {
    if (!source.up)
      remarks += fmt::format("Source {} is {}: {}\n", source.name, styled("down", Style::kYellow), source.problem);
  }
  if (report.records_lost > 0) {
    remarks +=
        fmt::format("The kernel overwrote {} before they could be read.\n", counted(report.records_lost, "log record"));
  }
  return remarks.empty() ? out : out + "\n" + remarks;
}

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
