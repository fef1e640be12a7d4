#include "agent/control.h"

#include <algorithm>

#include "api/compat/gpud_routes.h"
#include "api/replies.h"
#include "core/json.h"
#include "kernel/parser.h"
#include "notice/vendors.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/url.h"

namespace gpuwitness::agent {
namespace {

using Read = tl::expected<Command, os::HttpResponse>;

template <class T>
Read read_json(const os::HttpRequest& request, const Report& /*report*/) {
  auto command = from_json_text<T>(request.body);
  if (!command) return tl::unexpected(api::refusal(400, command.error().message));
  return Command{std::move(*command)};
}

Read read_set_healthy(const os::HttpRequest& request, const Report& /*report*/) {
  return api::read_gpud_set_healthy(request).map([](auto read) { return Command{read.first, read.second}; });
}

// It is judged like a line that user space wrote into the kernel's log, which stays untouched.
Read read_fault(const os::HttpRequest& request, const Report& report) {
  const auto line = api::read_gpud_fault(request, report);
  if (!line) return tl::unexpected(line.error());
  std::optional<KernelEvent> found;
  kernel::Parser(kernel::Parser::Mode::kSaved).parse(*line, [&](KernelEvent& event, const kernel::Place&) {
    found = found.value_or(event);
  });
  if (!found)
    return tl::unexpected(api::gpud_refusal(400, "gpuwitness judges no such kernel message; try an Xid line"));
  found->injected = true;
  found->at = os::now();
  found->origin = stable_hash(format_time(found->at.wall) + *line);
  return Command{std::move(*found), api::fault_injected()};
}

// One notice, or with ?from=VENDOR that vendor's own payload.
Read read_notice(const os::HttpRequest& request, const Report& /*report*/) {
  const std::string from = os::query_value(request.query, "from");
  const auto vendor = from_name<notice::Vendor>(lower(from));
  if (!from.empty() && !vendor)
    return tl::unexpected(api::refusal(400, "from takes " + join(all_names<notice::Vendor>(), ", ")));
  auto notices = vendor
                     ? notice::read_notices(*vendor, request.body, os::query_value(request.query, "instance"))
                     : from_json_text<Notice>(request.body).map([](Notice one) { return Notices{{std::move(one)}}; });
  if (!notices) return tl::unexpected(api::refusal(400, notices.error().message));
  return Command{std::move(*notices)};
}

struct Route {
  std::string_view path;
  Read (*read)(const os::HttpRequest&, const Report&);
};
constexpr Route kRoutes[] = {{kSetHealthyRoute, read_json<SetHealthy>}, {kDrillRoute, read_json<StartDrill>},
                             {kPauseRoute, read_json<Pause>},           {kNoticesRoute, read_json<Notices>},
                             {"/api/v1/notice", read_notice},           {api::kGpudSetHealthyRoute, read_set_healthy},
                             {api::kGpudInjectRoute, read_fault}};

}  // namespace

std::string control_socket_path(const std::string& state_dir) { return os::join_path(state_dir, "control.sock"); }

std::optional<Read> read_command(const os::HttpRequest& request, const std::string& token, const Report& report) {
  const auto* route = std::ranges::find(kRoutes, request.path, &Route::path);
  if (route == std::end(kRoutes)) return std::nullopt;
  const auto refuse = [&](int status, const std::string& why) {
    return Read(tl::unexpect,
                request.path.starts_with("/api/") ? api::refusal(status, why) : api::gpud_refusal(status, why));
  };
  if (!request.local && token.empty())
    return refuse(
        403,
        "nothing can be changed over TCP; run the gpuwitness command on the node, or give the agent a --token-file");
  if (!request.local && !api::has_token(request, token))
    return refuse(401, "send the agent's token, as Authorization: Bearer TOKEN");
  if (request.method != "POST") return refuse(405, "this route takes POST");
  return route->read(request, report);
}

os::HttpResponse confirmation(const std::optional<os::HttpResponse>& answer, const Result<CommandReply>& reply,
                              const Result<>& stored) {
  if (!reply && !answer) return api::refusal(404, reply.error().message);
  if (stored) return answer ? *answer : api::json_response(to_json_text(*reply));
  return api::refusal(
      507, fmt::format("{}\n  The command is in effect, but a restart would undo it until the disk is mended.",
                       stored.error().message));
}

}  // namespace gpuwitness::agent
