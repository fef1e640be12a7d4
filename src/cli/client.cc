#include "cli/client.h"

#include <cerrno>

#include "apps/agent/control.h"
#include "cli/command.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "platform/net/http_client.h"
#include "platform/os/files.h"
#include "platform/os/log.h"

namespace gpuwitness::cli {
namespace {

constexpr Duration kReadTimeout = 10s;
constexpr Duration kCommandTimeout = 30s;  // it waits for the disk

tl::unexpected<int> exit_with(std::string message, int status) {
  return tl::unexpected(report_error({std::move(message)}, status));
}

// What to try when nothing answers on the control socket in `folder`.
std::string advice_without_agent(const std::string& folder) {
  const bool is_read_only = ::access(folder.c_str(), W_OK) != 0 && errno == EROFS;
  std::string advice = is_read_only ? "Its state folder is read-only, so one may be running without its socket; "
                                      "see its /metrics. Mend the disk, and restart it."
                                    : "Start one with gpuwitness run, or give its --state-dir.";
  const bool may_be_another_users =
      ::geteuid() != 0 && (os::exists(std::string(kSystemStateDir)) || os::exists(folder));
  if (may_be_another_users) advice += " Only the agent's user and root can ask it.";
  return advice;
}

// The body of the agent's answer.
OrExit<std::string> send_to_agent(const Arguments& arguments, const net::HttpRequest& request) {
  const std::string folder = state_dir(arguments);
  auto response = net::send_to_unix_socket(agent::control_socket_path(folder), request,
                                           request.method == "GET" ? kReadTimeout : kCommandTimeout);
  if (!response) {
    return exit_with(fmt::format("no agent answers: {}\n  {}", response.error().message, advice_without_agent(folder)),
                     kExitCannotTell);
  }
  if (response->status == 200) return std::move(response->body);
  const bool is_refused_command = response->status == 404 || response->status == 422;
  const auto refusal = from_json_text<ErrorReply>(response->body);
  return exit_with(refusal ? refusal->error : fmt::format("the agent answered with status {}", response->status),
                   is_refused_command ? kExitFailed : kExitCannotTell);
}

template <class T>
OrExit<T> ask(const Arguments& arguments, const net::HttpRequest& request) {
  const auto body = send_to_agent(arguments, request);
  if (!body) return tl::unexpected(body.error());
  auto reply = from_json_text<T>(*body);
  if (reply) return std::move(*reply);
  return exit_with(
      fmt::format("cannot read the agent's answer: {}\n  Use the same release as the agent.", reply.error().message),
      kExitCannotTell);
}

}  // namespace

OrExit<Report> ask_report(const Arguments& arguments) { return ask<Report>(arguments, {"GET", "/api/v1/report"}); }

std::optional<Report> ask_report_quietly(const Arguments& arguments) {
  const auto response = net::send_to_unix_socket(agent::control_socket_path(state_dir(arguments)),
                                                 {"GET", "/api/v1/report"}, kReadTimeout);
  if (!response || response->status != 200) return std::nullopt;
  auto report = from_json_text<Report>(response->body);
  return report ? std::optional(std::move(*report)) : std::nullopt;
}

OrExit<History> ask_history(const Arguments& arguments) {
  return ask<History>(arguments, {"GET", "/api/v1/incidents"});
}

OrExit<CommandReply> send_command(const Arguments& arguments, std::string_view route, const std::string& json) {
  return ask<CommandReply>(arguments, {"POST", std::string(route), json});
}

int print_reply(const Arguments& arguments, const CommandReply& reply, std::string_view text) {
  if (arguments.is_on(opt::kJson)) {
    print_json(reply);
  } else {
    print(text);
  }
  for (const std::string& warning : reply.warnings) os::log("warning: {}", warning);
  return 0;
}

}  // namespace gpuwitness::cli
