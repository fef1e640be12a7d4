#include "apps/tools/doctor.h"

#include <map>

#include "base/text.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/setup.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

Style style_of(tools::SourceDiagnosis::State state) {
  using State = tools::SourceDiagnosis::State;
  switch (state) {
    case State::kWorks:
      return Style::kGreen;
    case State::kSlow:
      return Style::kYellow;
    case State::kFails:
      return Style::kRed;
    case State::kAbsent:
      break;
  }
  return Style::kBold;
}

std::string source_table(const std::vector<tools::SourceDiagnosis>& sources) {
  Table table({"SENSE", "STATE", ""});
  for (const tools::SourceDiagnosis& source : sources) {
    table.add({source.name, styled(name(source.state), style_of(source.state)), source.detail});
    if (!source.remedy.empty()) table.add({"", "", source.remedy});
  }
  return table.text();
}

std::string clock_table(const std::vector<tools::GpuDiagnosis>& gpus) {
  if (gpus.empty()) return "No GPU can be seen.\n";
  Table table({"GPU", "PCI", "MODEL", "HEALTH", "SM CLOCK"});
  for (const tools::GpuDiagnosis& gpu : gpus) {
    const std::string clock = gpu.throttled.value_or(false) ? styled(gpu.clock, Style::kYellow) : gpu.clock;
    table.add({or_dash(gpu.index), gpu.pci.text(), or_dash(gpu.model), styled(gpu.health), clock});
    for (const std::string& remark : gpu.remarks) table.add({"", "", "", "", remark});
  }
  return table.text();
}

std::string check_list(const std::vector<CheckReport>& checks) {
  std::map<CheckReport::State, std::vector<std::string>> by_state;
  for (const CheckReport& report : checks) by_state[report.state].emplace_back(name(report.check));
  std::string text;
  for (const auto& [state, names] : by_state) text += fmt::format("Checks {}: {}\n", name(state), join(names, ", "));
  return text;
}

std::string describe_diagnosis(const tools::Diagnosis& diagnosis) {
  std::string out =
      fmt::format("This node: {}\n\n{}\n{}\n{}", styled(diagnosis.health), source_table(diagnosis.sources),
                  clock_table(diagnosis.gpus), check_list(diagnosis.checks));
  for (const std::string& remark : diagnosis.remarks) out += "\n" + remark + "\n";
  for (const Incident& incident : diagnosis.incidents)
    out += "\n" + describe(incident, diagnosis.at, /*all_lines=*/false);
  return out;
}

int doctor(const Arguments& arguments) {
  const auto node = node_setup(arguments);
  if (!node) return report_error(node.error(), kExitWrongCall);
  const tools::Diagnosis diagnosis = tools::diagnose_machine(*node);
  if (arguments.is_on(opt::kJson)) {
    print_json(diagnosis);
  } else {
    print(describe_diagnosis(diagnosis));
  }
  return exit_status(diagnosis.health);
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Say what can be seen here, and whether each GPU is throttled and why",
          .options =
              observing_options({&opt::kJson, &opt::kPolicy, &opt::kProfile, &opt::kGpuCount, &opt::kIpmitool,
                                 &opt::kSkipChecks, &opt::kRequireModules, &opt::kRequireLibraries, &opt::kKubeletDir}),
          .run = doctor,
          .footer =
              "It needs no agent. With --gpu-count or --profile it is an acceptance check, which a GPU that differs "
              "from its peers fails.\nExit status: 0 healthy, 1 degraded, 2 unhealthy, 3 could not tell."};
}

}  // namespace gpuwitness::cli
