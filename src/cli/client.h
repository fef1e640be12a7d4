// Talks to the running agent over its control socket.
#pragma once

#include <string>

#include "base/json.h"
#include "cli/arguments.h"
#include "model/report.h"

namespace gpuwitness::cli {

// The error has been printed; what is left is the exit status.
template <class T>
using Reply = tl::expected<T, int>;

Reply<Report> ask_report(const Arguments& arguments);
Reply<History> ask_history(const Arguments& arguments);
Reply<CommandReply> send_command(const Arguments& arguments, std::string_view route, const std::string& json);

}  // namespace gpuwitness::cli
