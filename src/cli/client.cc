#include "cli/client.h"

#include <cerrno>

#include "apps/agent/control.h"
#include "cli/command.h"
#include "cli/setup.h"
#include "platform/net/http_client.h"
#include "platform/os/files.h"

namespace gpuwitness::cli {
namespace {

constexpr Duration kReadTimeout = 10s;
constexpr Duration kCommandTimeout = 30s;  // it waits for the disk

template <class T>
OrExit<T> ask(const Arguments& arguments, const net::HttpRequest& request) {
  const auto refuse = [](std::string message, int status) {
    return tl::unexpected(report_error({std::move(message)}, status));
  };
  const std::string folder = state_dir(arguments);
  const auto response = net::send_to_unix_socket(agent::control_socket_path(folder), request,
                                                 request.method == "GET" ? kReadTimeout : kCommandTimeout);
  if (!response) {
    const bool others = ::geteuid() != 0 && (os::exists(std::string(kSystemStateDir)) || os::exists(folder));
    const bool unwritable = ::access(folder.c_str(), W_OK) != 0 && errno == EROFS;
    const std::string_view next = unwritable
                                      ? "Its state folder is read-only, so one may be running without its socket; "
                                        "see its /metrics. Mend the disk, and restart it."
                                      : "Start one with gpuwitness run, or give its --state-dir.";
    return refuse(fmt::format("no agent answers: {}\n  {}{}", response.error().message, next,
                              others ? " Only the agent's user and root can ask it." : ""),
                  kExitCannotTell);
  }
  if (response->status != 200) {
    const auto reason = from_json_text<ErrorReply>(response->body);
    return refuse(reason ? reason->error : fmt::format("the agent answered with status {}", response->status),
                  response->status == 404 ? kExitFailed : kExitCannotTell);
  }
  auto reply = from_json_text<T>(response->body);
  if (reply) return std::move(*reply);
  return refuse(
      fmt::format("cannot read the agent's answer: {}\n  Use the same release as the agent.", reply.error().message),
      kExitCannotTell);
}

}  // namespace

OrExit<Report> ask_report(const Arguments& arguments) { return ask<Report>(arguments, {"GET", "/api/v1/report"}); }

OrExit<History> ask_history(const Arguments& arguments) {
  return ask<History>(arguments, {"GET", "/api/v1/incidents"});
}

OrExit<CommandReply> send_command(const Arguments& arguments, std::string_view route, const std::string& json) {
  return ask<CommandReply>(arguments, {"POST", std::string(route), json});
}

}  // namespace gpuwitness::cli
