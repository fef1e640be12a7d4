// Talks to the running agent over its control socket.
#pragma once

#include <string>

#include "base/json.h"
#include "cli/command.h"
#include "model/report.h"

namespace gpuwitness::cli {

// Each blocks until the agent answers, for at most half a minute.
OrExit<Report> ask_report(const Arguments& arguments);
// Nothing, and no message, if no agent answers.
std::optional<Report> ask_report_quietly(const Arguments& arguments);
OrExit<History> ask_history(const Arguments& arguments);
OrExit<CommandReply> send_command(const Arguments& arguments, std::string_view route, const std::string& json);

// Prints `text`, or with --json the reply, and its warnings on standard error. Gives the exit status.
int print_reply(const Arguments& arguments, const CommandReply& reply, std::string_view text);

}  // namespace gpuwitness::cli
