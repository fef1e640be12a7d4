#include <mutex>

#include "api/exposition.h"
#include "api/replies.h"
#include "os/http_server.h"
#include "os/log.h"
#include "os/signal.h"
#include "remediate/controller.h"

namespace gpuwitness::remediate {
namespace {

std::string metrics_of(const Overview& overview, bool acts) {
  api::Exposition out("");
  const auto flag = [&](std::string_view metric, std::string_view help, bool value) {
    out.family(metric, "gauge", help);
    out.sample({}, value ? 1 : 0);
  };
  flag("gpuwitness_remediation_acting", "1 if this controller may act and holds the Lease.", acts && overview.leading);
  flag("gpuwitness_remediation_up", "1 if its latest round met no error.", overview.problem.empty());
  flag("gpuwitness_remediation_breaker_open", "1 while too many nodes have failed at once.", overview.breaker_open);
  out.family("gpuwitness_remediation_step", "gauge", "1 for the step that a node is in.");
  for (const auto& [node, step] : overview.steps) out.sample({{"node", node}, {"step", step}}, 1);
  return out.take();
}

}  // namespace

Result<> run(Options options) {
  const os::Fd terminated = os::catch_termination();
  auto socket = os::listen_tcp(options.listen);
  if (!socket) return fail("{}\n  Choose another address with --listen.", socket.error().message);
  std::mutex mutex;
  Overview latest;
  const os::HttpServer server(
      std::move(*socket), os::Fd(), [&](const os::HttpRequest& request, const os::Respond& respond) {
        const std::lock_guard lock(mutex);
        if (request.path == "/metrics") return respond(api::metrics_response(metrics_of(latest, options.act)));
        respond(request.path == "/healthz" ? api::json_response(R"({"status":"ok"})")
                                           : api::refusal(404, "there is no such route; try /metrics"));
      });
  os::log("serving http://{}/metrics; {}", os::reachable(options.listen),
          options.act ? "acting on failed nodes" : "this is a DRY RUN, which changes nothing");
  Controller controller(options);
  do {
    Overview overview = controller.round();
    const std::lock_guard lock(mutex);
    if (overview.problem != latest.problem)
      os::log("{}", overview.problem.empty() ? "working again" : overview.problem);
    latest = std::move(overview);
  } while (!os::wait_for_input({terminated.get()}, options.interval));
  return {};
}

}  // namespace gpuwitness::remediate
