// Talks to the running agent over its control socket.
#pragma once

#include <string>

#include "base/json.h"
#include "cli/command.h"
#include "model/report.h"

namespace gpuwitness::cli {

// Each blocks until the agent answers, for at most half a minute.
OrExit<Report> ask_report(const Arguments& arguments);
OrExit<History> ask_history(const Arguments& arguments);
OrExit<CommandReply> send_command(const Arguments& arguments, std::string_view route, const std::string& json);

}  // namespace gpuwitness::cli
