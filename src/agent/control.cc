#include "agent/control.h"

#include "api/routes.h"
#include "core/json.h"
#include "os/files.h"

namespace gpuwitness::agent {
namespace {

template <class Command>
tl::expected<Fact, os::HttpResponse> parse(const os::HttpRequest& request) {
  if (!request.local) {
    return tl::unexpected(api::refusal(403, "nothing can be changed over TCP; run the gpuwitness command on the node"));
  }
  if (request.method != "POST") return tl::unexpected(api::refusal(405, "this route takes POST"));
  auto command = from_json_text<Command>(request.body);
  if (!command) return tl::unexpected(api::refusal(400, command.error().message));
  return std::move(*command);
}

}  // namespace

std::string control_socket_path(const std::string& state_dir) { return os::join_path(state_dir, "control.sock"); }

std::optional<tl::expected<Fact, os::HttpResponse>> read_command(const os::HttpRequest& request) {
  if (request.path == kSetHealthyRoute) return parse<SetHealthy>(request);
  if (request.path == kDrillRoute) return parse<StartDrill>(request);
  if (request.path == kPauseRoute) return parse<Pause>(request);
  return std::nullopt;
}

os::HttpResponse confirmation(const CommandReply& reply, const Result<>& stored) {
  if (stored) return api::json_response(to_json_text(reply));
  return api::refusal(
      507, fmt::format("{}\n  The command is in effect, but a restart would undo it until the disk is mended.",
                       stored.error().message));
}

}  // namespace gpuwitness::agent
