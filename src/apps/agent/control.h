// The routes that change something. They are served on the control socket, and over TCP only with the token.
#pragma once

#include <optional>
#include <string>

#include "model/facts.h"
#include "model/report.h"
#include "platform/net/http.h"

namespace gpuwitness::agent {

constexpr std::string_view kSetHealthyRoute = "/api/v1/set-healthy";
constexpr std::string_view kDrillRoute = "/api/v1/drill";
constexpr std::string_view kNoticesRoute = "/api/v1/notices";
constexpr std::string_view kPauseRoute = "/api/v1/pause";

std::string control_socket_path(const std::string& state_dir);

struct Command {
  Fact fact;
  std::optional<net::HttpResponse> answer;  // gpud's routes give this one, whether or not any incident was concerned
};

// The command that a request stands for, or its refusal; nothing if it is for another route. `token` may be empty.
std::optional<tl::expected<Command, net::HttpResponse>> read_command(const net::HttpRequest& request,
                                                                     const std::string& token, const Report& report);

// The answer to a command that health has taken. It is confirmed only if it is on disk.
net::HttpResponse confirmation(const std::optional<net::HttpResponse>& answer, const Result<CommandReply>& reply,
                               const Result<>& stored);

}  // namespace gpuwitness::agent
