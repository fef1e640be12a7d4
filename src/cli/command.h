// What a command is, and the exit statuses. A command only parses its arguments, calls another module and prints. It
// runs on the main thread, before any other has started.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "cli/arguments.h"
#include "model/enums.h"

namespace gpuwitness::cli {

constexpr int kExitFailed = 1;
constexpr int kExitCannotTell = 3;
constexpr int kExitWrongCall = 64;  // EX_USAGE

std::string_view version();
// 0 healthy, 1 degraded, 2 unhealthy, 3 unknown.
int exit_status(Health health);
// Prints the error and gives `status`.
int report_error(const Error& error, int status);

// A value, or the status to exit with. In that case the error has been printed already.
template <class T>
using OrExit = tl::expected<T, int>;

struct Command {
  std::string_view name;
  std::string_view summary;
  OptionList options;
  std::string_view operands;  // as the usage line shows them; empty if it takes none
  size_t max_operands = 0;
  int (*run)(const Arguments&) = nullptr;                   // gives the exit status
  std::string_view footer = {};                             // the end of its --help
  std::map<const Option*, std::string_view> own_help = {};  // for an option whose default differs in this command
  std::string_view task = {};                               // its heading in the overview; all_commands() sets it
};

// These are in commands/.
Command run_command();
Command scan_command();
Command status_command();
Command history_command();
Command explain_command();
Command set_healthy_command();
Command ack_command();
Command hold_command();
Command release_command();
Command verify_command();
Command drill_command();
Command pause_command();
Command doctor_command();
Command snapshot_command();
Command diff_command();
Command record_command();
Command profile_command();
Command calibrate_command();
Command demo_command();
Command gateway_command();
Command slurm_command();
Command remediate_command();
Command notice_command();
Command bundle_command();
Command fleet_command();
Command rules_command();
Command retire_command();
Command reference_command();

// Grouped by task.
std::vector<Command> all_commands();

// The names of its options, without the dashes.
std::vector<std::string> option_names(const Command& command);

// Parses the command line, runs the command, and gives the exit status.
int dispatch(const std::vector<Command>& commands, std::vector<std::string> words);

}  // namespace gpuwitness::cli
