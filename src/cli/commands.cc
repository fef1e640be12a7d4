#include "cli/command.h"

namespace gpuwitness::cli {

std::vector<Command> all_commands() {
  std::vector<Command> commands;
  const auto add = [&](std::string_view task, std::initializer_list<Command> group) {
    for (const Command& command : group) commands.emplace_back(command).task = task;
  };
  add("Find out what is wrong",
      {status_command(), explain_command(), history_command(), doctor_command(), scan_command(), fleet_command()});
  add("Handle a fault", {ack_command(), hold_command(), release_command(), verify_command(), set_healthy_command(),
                         bundle_command(), retire_command()});
  add("Set up and try out", {demo_command(), run_command(), gateway_command(), rules_command(), drill_command()});
  add("Work with a scheduler or a cloud", {slurm_command(), remediate_command(), notice_command(), pause_command()});
  add("Measure and compare",
      {snapshot_command(), diff_command(), record_command(), profile_command(), calibrate_command()});
  add("Look up", {reference_command()});
  return commands;
}

std::vector<std::string> option_names(const Command& command) {
  std::vector<std::string> names;
  names.reserve(command.options.size());
  for (const Option* option : command.options) names.emplace_back(option->name);
  return names;
}

}  // namespace gpuwitness::cli
