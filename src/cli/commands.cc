#include "cli/command.h"

namespace gpuwitness::cli {

std::vector<Command> all_commands() {
  return {run_command(),    scan_command(),      status_command(),    history_command(),  explain_command(),
          ack_command(),    hold_command(),      release_command(),   verify_command(),   set_healthy_command(),
          drill_command(),  pause_command(),     doctor_command(),    snapshot_command(), diff_command(),
          record_command(), profile_command(),   calibrate_command(), notice_command(),   bundle_command(),
          demo_command(),   gateway_command(),   fleet_command(),     rules_command(),    retire_command(),
          slurm_command(),  remediate_command(), reference_command()};
}

std::vector<std::string> option_names(const Command& command) {
  std::vector<std::string> names;
  names.reserve(command.options.size());
  for (const Option* option : command.options) names.emplace_back(option->name);
  return names;
}

}  // namespace gpuwitness::cli
