#include "apps/agent/control.h"

#include <algorithm>

#include "base/json.h"
#include "outputs/compat/gpud/routes.h"
#include "outputs/compat/gpud/set_healthy.h"
#include "platform/net/replies.h"
#include "platform/net/url.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"
#include "sources/cloud/vendors.h"
#include "sources/kernel_log/parser/parser.h"

namespace gpuwitness::agent {
namespace {

template <class T>
CommandOrRefusal read_json(const net::HttpRequest& request, const Report& /*report*/) {
  auto command = from_json_text<T>(request.body);
  if (!command) return tl::unexpected(net::refusal(400, command.error().message));
  return Command{std::move(*command)};
}

CommandOrRefusal read_set_healthy(const net::HttpRequest& request, const Report& report) {
  const auto body = from_json_text<compat::SetHealthyRequest>(request.body);
  if (!body) return tl::unexpected(net::refusal(400, body.error().message));
  return Command{compat::resolve_components(*body, report)};
}

CommandOrRefusal read_ack(const net::HttpRequest& request, const Report& report) {
  const auto body = from_json_text<compat::SetHealthyRequest>(request.body);
  if (!body) return tl::unexpected(net::refusal(400, body.error().message));
  Acknowledge command{compat::resolve_components(*body, report)};
  command.length = body->length.value_or(command.length);
  return Command{std::move(command)};
}

CommandOrRefusal read_gpud_set_healthy(const net::HttpRequest& request, const Report& report) {
  return compat::read_gpud_set_healthy(request, report).map([](auto read) { return Command{read.first, read.second}; });
}

// gpud's fault injection. The line is judged as if user space had written it into the kernel log, which stays
// untouched.
CommandOrRefusal read_fault(const net::HttpRequest& request, const Report& report) {
  const auto line = compat::read_gpud_fault(request, report);
  if (!line) return tl::unexpected(line.error());
  std::optional<KernelEvent> found;
  kernel_log::Parser(kernel_log::Parser::Mode::kSaved).parse(*line, [&](KernelEvent& event, const kernel_log::Place&) {
    if (!found) found = event;
  });
  if (!found)
    return tl::unexpected(compat::gpud_refusal(400, "gpuwitness judges no such kernel message; try an Xid line"));
  found->injected = true;
  found->at = os::now();
  found->origin = stable_hash(format_time(found->at.wall) + *line);
  return Command{std::move(*found), compat::fault_injected()};
}

// One notice, or with ?from=VENDOR that vendor's own payload.
CommandOrRefusal read_notice(const net::HttpRequest& request, const Report& /*report*/) {
  const std::string from = net::query_value(request.query, "from");
  const auto vendor = from_name<cloud::Vendor>(lower(from));
  if (!from.empty() && !vendor)
    return tl::unexpected(net::refusal(400, "from takes " + join(all_names<cloud::Vendor>(), ", ")));
  auto notices =
      vendor ? cloud::read_notices(*vendor, request.body, net::query_value(request.query, "instance"))
             : from_json_text<Notice>(request.body).map([](Notice notice) { return Notices{{std::move(notice)}}; });
  if (!notices) return tl::unexpected(net::refusal(400, notices.error().message));
  return Command{std::move(*notices)};
}

struct Route {
  std::string_view path;
  CommandOrRefusal (*read)(const net::HttpRequest&, const Report&);
};
constexpr Route kRoutes[] = {{kSetHealthyRoute, read_set_healthy},
                             {kAckRoute, read_ack},
                             {kHoldRoute, read_json<HoldGpus>},
                             {kSlurmDrainRoute, read_json<SlurmDrain>},
                             {kReleaseRoute, read_json<ReleaseGpus>},
                             {kLoadTestRoute, read_json<LoadTest>},
                             {kDrillRoute, read_json<StartDrill>},
                             {kPauseRoute, read_json<Pause>},
                             {kNoticesRoute, read_json<Notices>},
                             {"/api/v1/notice", read_notice},
                             {compat::kGpudSetHealthyRoute, read_gpud_set_healthy},
                             {compat::kGpudInjectRoute, read_fault}};

}  // namespace

std::string control_socket_path(const std::string& state_dir) { return os::join_path(state_dir, "control.sock"); }

std::optional<CommandOrRefusal> read_command(const net::HttpRequest& request, const std::string& token,
                                             const Report& report) {
  const auto* route = std::ranges::find(kRoutes, request.path, &Route::path);
  if (route == std::end(kRoutes)) return std::nullopt;
  const auto refuse = [&](int status, const std::string& why) {
    return CommandOrRefusal(tl::unexpect, request.path.starts_with("/api/") ? net::refusal(status, why)
                                                                            : compat::gpud_refusal(status, why));
  };
  if (!request.local && token.empty())
    return refuse(
        403,
        "nothing can be changed over TCP; run the gpuwitness command on the node, or give the agent a --token-file");
  if (!request.local && !net::has_token(request, token))
    return refuse(401, "send the agent's token, as Authorization: Bearer TOKEN");
  if (request.method != "POST") return refuse(405, "this route takes POST");
  return route->read(request, report);
}

net::HttpResponse command_response(const std::optional<net::HttpResponse>& fixed_response,
                                   const Result<CommandReply>& reply, const Result<>& stored) {
  if (!reply && !fixed_response) return net::refusal(net::http_status_of(reply.error().code), reply.error().message);
  if (stored) return fixed_response ? *fixed_response : net::json_response(to_json_text(*reply));
  return net::refusal(
      507, fmt::format("{}\n  The command is in effect, but a restart would undo it until the disk is mended.",
                       stored.error().message));
}

}  // namespace gpuwitness::agent
