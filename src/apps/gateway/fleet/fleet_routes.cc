#include "apps/gateway/fleet/fleet_routes.h"

#include "apps/gateway/fleet/fleet_csv.h"
#include "base/json.h"
#include "outputs/http/pages.h"
#include "platform/net/replies.h"
#include "platform/os/clock.h"
#include "platform/os/queue.h"
#include "platform/os/worker.h"

namespace gpuwitness::gateway {
namespace {

using Responder = std::function<net::HttpResponse(const net::HttpRequest&)>;

Filter filter_of(const net::HttpRequest& request) { return Filter(net::query_value(request.query, "filter")); }

template <class T>
net::HttpResponse in_format(const net::HttpRequest& request, const T& value) {
  if (!request.path.ends_with(".csv")) return net::json_response(to_json_text(value));
  // A spreadsheet has no place for the warning.
  if (!value.warning.empty()) return net::refusal(502, "Prometheus: " + value.warning);
  const bool is_for_spreadsheet = net::query_value(request.query, "spreadsheet") == "true";
  return {200, "text/csv; charset=utf-8",
          to_csv(value, is_for_spreadsheet ? CsvReader::kSpreadsheet : CsvReader::kProgram)};
}

Result<Responder> answer_with_fleet(const Prometheus& prometheus, Detail detail, const alerting::Pages& pages) {
  return read_fleet(prometheus, detail).map([&](Fleet fleet) -> Responder {
    for (FleetNode& node : fleet.nodes) {
      if (node.seen_through == SeenThrough::kAgent) node.url = pages.of_node(node.node, node.cluster);
    }
    return [all = std::move(fleet)](const net::HttpRequest& request) {
      const Filter filter = filter_of(request);
      const auto language = http::language_of(request);
      if (!language) return net::refusal(400, language.error().message);
      if (filter.empty() && language->is_english()) return in_format(request, all);
      Fleet some = all;
      keep_matching(some, filter);
      word_incidents(some, *language);
      return in_format(request, some);
    };
  });
}

Result<Responder> answer_with_losses(const Prometheus& prometheus) {
  return read_outages(prometheus).map([&](Outages outages) -> Responder {
    return [all = std::move(outages), prometheus](const net::HttpRequest& request) {
      const auto losses = sum_up(all, filter_of(request), prometheus);
      return losses ? in_format(request, *losses) : net::refusal(502, losses.error().message);
    };
  });
}

}  // namespace

// Answers requests on a thread of its own, from a result that it reads anew when that is older than `kept_for`.
class FleetRoutes::CachedQuery {
 public:
  CachedQuery(std::function<Result<Responder>()> read, Duration kept_for)
      : read_(std::move(read)), kept_for_(kept_for) {
    worker_.start([this] { run(); });
  }

  void add(const net::HttpRequest& request, const net::Respond& respond) {
    const bool is_queued = waiting_.try_push({{.path = request.path, .query = request.query}, respond});
    if (!is_queued) respond(net::refusal(503, "too many are waiting for Prometheus; try again"));
  }

 private:
  static constexpr Duration kFailureKeptFor = 2s;

  void run() {
    Result<Responder> answer;
    Duration good_until = Duration::min();
    while (worker_.wait(24h, waiting_.fd())) {
      for (const auto& [request, respond] : waiting_.take_all()) {
        if (os::now().uptime > good_until && !worker_.should_stop()) {
          answer = read_();
          good_until = os::now().uptime + (answer ? kept_for_ : kFailureKeptFor);
        }
        if (worker_.should_stop()) return;
        respond(answer ? (*answer)(request) : net::refusal(502, answer.error().message));
      }
    }
  }

  std::function<Result<Responder>()> read_;
  Duration kept_for_;
  os::Queue<std::pair<net::HttpRequest, net::Respond>> waiting_{0};
  os::Worker worker_;  // last, so that its thread ends before the rest is destroyed
};

FleetRoutes::FleetRoutes(const std::optional<Prometheus>& prometheus, const alerting::Pages& pages) {
  if (!prometheus) return;
  const auto fleet_in = [&](Detail detail) {
    return std::make_unique<CachedQuery>([=, store = *prometheus] { return answer_with_fleet(store, detail, pages); },
                                         3s);
  };
  overview_ = fleet_in(Detail::kOverview);
  fleet_ = fleet_in(Detail::kEveryGpu);
  losses_ = std::make_unique<CachedQuery>([store = *prometheus] { return answer_with_losses(store); }, 5min);
}

FleetRoutes::~FleetRoutes() = default;

bool FleetRoutes::take(const net::HttpRequest& request, const net::Respond& respond) {
  const bool of_fleet = request.path == "/api/v1/fleet" || request.path == "/api/v1/fleet.csv";
  if (!of_fleet && request.path != "/api/v1/losses" && request.path != "/api/v1/losses.csv") return false;
  const bool takes_overview = request.path == "/api/v1/fleet" &&
                              net::query_value(request.query, "overview") == "true" &&
                              filter_of(request).detail() == Detail::kOverview;
  if (!fleet_) {
    respond(net::refusal(503, "the fleet is read from Prometheus; start the gateway with --prometheus URL"));
  } else if (takes_overview) {
    overview_->add(request, respond);
  } else {
    (of_fleet ? fleet_ : losses_)->add(request, respond);
  }
  return true;
}

}  // namespace gpuwitness::gateway
