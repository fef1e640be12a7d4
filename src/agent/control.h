// The routes that change something. They are served only on the control socket.
#pragma once

#include <optional>
#include <string>

#include "core/facts.h"
#include "core/report.h"
#include "os/http.h"

namespace gpuwitness::agent {

constexpr std::string_view kSetHealthyRoute = "/api/v1/set-healthy";
constexpr std::string_view kDrillRoute = "/api/v1/drill";
constexpr std::string_view kPauseRoute = "/api/v1/pause";

std::string control_socket_path(const std::string& state_dir);

// The fact that a request stands for, or its refusal; nothing if it is for another route.
std::optional<tl::expected<Fact, os::HttpResponse>> read_command(const os::HttpRequest& request);

// The answer to a command that was carried out. It is confirmed only if it is on disk.
os::HttpResponse confirmation(const CommandReply& reply, const Result<>& stored);

}  // namespace gpuwitness::agent
