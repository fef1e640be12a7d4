// The routes that change something. They are served on the control socket, and over TCP only with the token.
// Nothing here blocks or keeps state, so any thread may call it.
#pragma once

#include <optional>
#include <string>

#include "model/facts.h"
#include "model/report.h"
#include "platform/net/http.h"

namespace gpuwitness::agent {

constexpr std::string_view kSetHealthyRoute = "/api/v1/set-healthy";
constexpr std::string_view kAckRoute = "/api/v1/ack";
constexpr std::string_view kHoldRoute = "/api/v1/hold";
constexpr std::string_view kReleaseRoute = "/api/v1/release";
constexpr std::string_view kLoadTestRoute = "/api/v1/load-test";
constexpr std::string_view kSlurmDrainRoute = "/api/v1/slurm-drain";
constexpr std::string_view kDrillRoute = "/api/v1/drill";
constexpr std::string_view kNoticesRoute = "/api/v1/notices";
constexpr std::string_view kPauseRoute = "/api/v1/pause";

std::string control_socket_path(const std::string& state_dir);

struct Command {
  Fact fact;
  // gpud's routes answer with this, whether or not any incident was concerned.
  std::optional<net::HttpResponse> fixed_response;
};
using CommandOrRefusal = tl::expected<Command, net::HttpResponse>;

// The command that a request stands for, or its refusal; nothing if it is for another route. `token` may be empty.
std::optional<CommandOrRefusal> read_command(const net::HttpRequest& request, const std::string& token,
                                             const Report& report);

// The response to a command, from health's `reply`. Success is reported only if its effect has been `stored`.
net::HttpResponse command_response(const std::optional<net::HttpResponse>& fixed_response,
                                   const Result<CommandReply>& reply, const Result<>& stored);

}  // namespace gpuwitness::agent
