#include "apps/tools/doctor.h"

#include <map>

#include "base/text.h"
#include "catalog/language.h"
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
  Table table({"SOURCE", "STATE", ""});
  for (const tools::SourceDiagnosis& source : sources) {
    table.add({catalog::Language().call("source", source.name), styled(name(source.state), style_of(source.state)),
               source.detail});
    if (!source.remedy.empty()) table.add({"", "", source.remedy});
  }
  return table.text();
}

std::string clock_table(const std::vector<tools::GpuDiagnosis>& gpus) {
  if (gpus.empty()) return "No GPU can be seen.\n";
  const auto is_of_all = [&](const std::string& remark) {
    const auto has_it = [&](const tools::GpuDiagnosis& gpu) { return std::ranges::count(gpu.remarks, remark) > 0; };
    return gpus.size() > 1 && std::ranges::all_of(gpus, has_it);
  };
  Table table({"GPU", "PCI", "MODEL", "HEALTH", "SM CLOCK"});
  for (const tools::GpuDiagnosis& gpu : gpus) {
    const std::string clock = gpu.throttled.value_or(false) ? styled(gpu.clock, Style::kYellow) : gpu.clock;
    table.add({or_dash(gpu.index), gpu.pci.text(), or_dash(gpu.model), styled(gpu.health), clock});
    for (const std::string& remark : gpu.remarks) {
      if (!is_of_all(remark)) table.add({"", "", "", "", remark});
    }
  }
  std::string text = table.text();
  for (const std::string& remark : gpus[0].remarks) {
    if (is_of_all(remark)) text += fmt::format("All GPUs: {}\n", remark);
  }
  return text;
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
  return out + describe(diagnosis.incidents, diagnosis.gpus.size(), diagnosis.at);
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
