#include "apps/remediate/run.h"

#include <mutex>

#include "apps/remediate/controller.h"
#include "apps/remediate/kube_cluster.h"
#include "platform/net/exposition.h"
#include "platform/net/http_server.h"
#include "platform/net/replies.h"
#include "platform/os/clock.h"
#include "platform/os/event.h"
#include "platform/os/log.h"

namespace gpuwitness::remediate {
namespace {

std::string metrics_of(const Overview& overview, bool acts) {
  net::Exposition out("");
  const auto flag = [&](std::string_view metric, std::string_view help, bool value) {
    out.family(metric, "gauge", help);
    out.sample({}, value ? 1 : 0);
  };
  flag("gpuwitness_remediation_acting", "1 if this controller may act and holds the Lease.", acts && overview.leading);
  flag("gpuwitness_remediation_up", "1 if its latest round met no error.", overview.problem.empty());
  flag("gpuwitness_remediation_breaker_open", "1 while too many nodes have failed at once.", overview.breaker_open);
  out.family("gpuwitness_remediation_step", "gauge", "1 for the step that a node is in.");
  for (const auto& [node, step] : overview.steps)
    out.sample({{"node", node}, {"step", step ? name(*step) : "waiting"}}, 1);
  return out.take();
}

}  // namespace

Result<> run(Options options) {
  const os::Fd terminated = os::catch_termination();
  auto socket = net::listen_tcp(options.listen);
  if (!socket) return fail("{}\n  Choose another address with --listen.", socket.error().message);
  std::mutex mutex;  // guards `latest`, which the server's thread reads
  Overview latest;
  const net::HttpServer server(
      std::move(*socket), os::Fd(), [&](const net::HttpRequest& request, const net::Respond& respond) {
        const std::lock_guard lock(mutex);
        if (request.path == "/metrics") return respond(net::metrics_response(metrics_of(latest, options.act)));
        respond(request.path == "/healthz" ? net::json_response(R"({"status":"ok"})")
                                           : net::refusal(404, "there is no such route; try /metrics"));
      });
  os::log("serving http://{}/metrics; {}", net::reachable(options.listen),
          options.act ? "acting on failed nodes" : "this is a DRY RUN, which changes nothing");
  KubeCluster cluster(options);
  Controller controller(options, cluster, [] { return os::now().wall; });
  do {
    Overview overview = controller.run_round();
    const std::lock_guard lock(mutex);
    if (overview.problem != latest.problem)
      os::log("{}", overview.problem.empty() ? "working again" : overview.problem);
    latest = std::move(overview);
  } while (!os::wait_for_input({terminated.get()}, options.interval));
  return {};
}

}  // namespace gpuwitness::remediate
