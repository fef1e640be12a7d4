#include <algorithm>

#include "apps/agent/control.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/setup.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

// False if the agent does not answer, so that a node is never resumed without evidence.
bool is_closed_incident(const Arguments& arguments, const std::string& id) {
  const auto past = ask_history(arguments);
  if (!past) return false;
  return std::ranges::any_of(past->incidents,
                             [&](const Incident& incident) { return incident.id == id && incident.closed; });
}

int reconcile(const Arguments& arguments) {
  const auto options = slurm_options(arguments);
  if (!options) return report_error(options.error(), kExitWrongCall);
  const auto report = ask_report(arguments);
  if (!report) return report.error();
  if (report->replay)
    return report_error({"the agent shows a replay, which never reaches a scheduler"}, kExitCannotTell);
  const auto outcome = slurm::Drain(*options).reconcile(
      *report, [&](const std::string& id) { return is_closed_incident(arguments, id); });
  if (!outcome) return report_error(outcome.error(), kExitFailed);
  if (outcome->to_remember) {
    const auto stored = send_command(arguments, agent::kSlurmDrainRoute, to_json_text(*outcome->to_remember));
    if (!stored) return stored.error();
  }
  if (arguments.is_on(opt::kJson)) {
    print_json(*outcome);
  } else {
    print(to_string(*outcome) + "\n");
  }
  return 0;
}

}  // namespace

Command slurm_command() {
  return {.name = "slurm",
          .summary = "Drain or resume this node in Slurm, once, by the agent's report",
          .options = {&opt::kAct, &opt::kSlurmNode, &opt::kScontrol, &opt::kNodeName, &opt::kJson, &opt::kStateDir,
                      &opt::kConfig, &opt::kLogLevel},
          .run = reconcile,
          .footer = "Without --act it only says what it would do."};
}

}  // namespace gpuwitness::cli
