#include "outputs/http/routes.h"

#include <algorithm>

#include "base/json.h"
#include "outputs/compat/gpud/routes.h"
#include "outputs/http/metrics.h"
#include "outputs/http/pages.h"
#include "platform/net/replies.h"

namespace gpuwitness::http {
namespace {

constexpr std::string_view kRoutes = "/, /metrics, /healthz, /api/v1/report and /api/v1/incidents";

Report report_of(const outputs::View& view) {
  Report report = *view.report;
  report.channels = view.channels;
  return report;
}

History history_of(const outputs::View& view) {
  History history{.incidents = *view.closed,
                  .events = *view.events,
                  .changes = *view.changes,
                  .replay = view.report->replay,
                  .devices = view.report->devices};
  // A closed incident shows its GPU's present index, even if it was stored with another.
  for (Incident& incident : history.incidents) {
    const auto gpu = std::ranges::find(view.report->gpus, incident.pci, &GpuReport::pci);
    if (incident.index && gpu != view.report->gpus.end() && gpu->index) incident.index = gpu->index;
  }
  history.incidents.insert(history.incidents.end(), view.report->incidents.begin(), view.report->incidents.end());
  std::ranges::stable_sort(history.incidents, {}, &Incident::opened);
  return history;
}

}  // namespace

net::HttpResponse serve(const net::HttpRequest& request, const outputs::View& view, bool stalled) {
  const std::string& path = request.path;
  if (request.method != "GET") return net::refusal(405, "only GET is served here");
  if (auto file = serve_page(path, "node.html")) return std::move(*file);
  // A stale "healthy" would be worse than no answer.
  if (stalled) return net::refusal(503, "the agent has stopped judging; restart it");
  if (path == "/metrics") return net::metrics_response(render_metrics(view));
  if (path == "/healthz")
    return {200, "application/json", R"({"status":"ok","version":"v1"})"};  // gpud's client compares bytes
  if (path == "/api/v1/report") return net::json_response(to_json_text(report_of(view)));
  if (path == "/api/v1/incidents") return net::json_response(to_json_text(history_of(view)));
  if (path == "/api/v1/samples") return net::json_response(outputs::samples_json(*view.samples));
  if (auto answer = compat::serve_gpud(request, view)) return std::move(*answer);
  return net::refusal(404, fmt::format("there is no such route; try {}", kRoutes));
}

}  // namespace gpuwitness::http
