#include "apps/gateway/fleet_routes.h"

#include <thread>

#include "apps/gateway/fleet.h"
#include "base/json.h"
#include "platform/net/replies.h"
#include "platform/os/clock.h"
#include "platform/os/queue.h"

namespace gpuwitness::gateway {
namespace {

using Answer = std::function<net::HttpResponse(const net::HttpRequest&)>;

template <class T>
net::HttpResponse in_format(const net::HttpRequest& request, const T& value) {
  if (request.path.ends_with(".csv")) return {200, "text/csv; charset=utf-8", to_csv(value)};
  return net::json_response(to_json_text(value));
}

Result<Answer> answer_with_fleet(const net::Url& prometheus, const alerting::Pages& pages) {
  return read_fleet(prometheus).map([&](Fleet fleet) -> Answer {
    for (FleetNode& node : fleet.nodes) node.url = pages.of_node(node.node);
    return [all = std::move(fleet)](const net::HttpRequest& request) {
      const std::string filter = net::query_value(request.query, "filter");
      if (filter.empty()) return in_format(request, all);
      Fleet some = all;
      keep_matching(some, filter);
      return in_format(request, some);
    };
  });
}

Result<Answer> answer_with_losses(const net::Url& prometheus) {
  return read_losses(prometheus).map([](Losses losses) -> Answer {
    return [all = std::move(losses)](const net::HttpRequest& request) { return in_format(request, all); };
  });
}

}  // namespace

class FleetRoutes::CachedQuery {
 public:
  CachedQuery(std::function<Result<Answer>()> read, Duration kept_for)
      : read_(std::move(read)), kept_for_(kept_for), thread_([this] { run(); }) {}
  ~CachedQuery() { stop_.set(); }

  void add(const net::HttpRequest& request, const net::Respond& respond) {
    if (!waiting_.try_push({{.path = request.path, .query = request.query}, respond}))
      respond(net::refusal(503, "too many are waiting for Prometheus; try again"));
  }

 private:
  void run() {
    Result<Answer> answer;
    Duration good_until = Duration::min();
    while (!stop_.is_set()) {
      os::wait_for_input({stop_.fd(), waiting_.fd()}, 24h);
      for (const auto& [request, respond] : waiting_.take_all()) {
        if (os::now().uptime > good_until && !stop_.is_set()) {
          answer = read_();
          good_until = os::now().uptime + (answer ? kept_for_ : 2s);
        }
        if (stop_.is_set()) return;
        respond(answer ? (*answer)(request) : net::refusal(502, answer.error().message));
      }
    }
  }

  std::function<Result<Answer>()> read_;
  Duration kept_for_;
  os::Queue<std::pair<net::HttpRequest, net::Respond>> waiting_{0};
  os::Event stop_;
  std::jthread thread_;
};

FleetRoutes::FleetRoutes(const std::optional<net::Url>& prometheus, const alerting::Pages& pages) {
  if (!prometheus) return;
  fleet_ = std::make_unique<CachedQuery>([url = *prometheus, pages] { return answer_with_fleet(url, pages); }, 3s);
  losses_ = std::make_unique<CachedQuery>([url = *prometheus] { return answer_with_losses(url); }, 5min);
}

FleetRoutes::~FleetRoutes() = default;

bool FleetRoutes::take(const net::HttpRequest& request, const net::Respond& respond) {
  const bool of_fleet = request.path == "/api/v1/fleet" || request.path == "/api/v1/fleet.csv";
  if (!of_fleet && request.path != "/api/v1/losses" && request.path != "/api/v1/losses.csv") return false;
  if (fleet_) {
    (of_fleet ? fleet_ : losses_)->add(request, respond);
  } else {
    respond(net::refusal(503, "the fleet is read from Prometheus; start the gateway with --prometheus URL"));
  }
  return true;
}

}  // namespace gpuwitness::gateway
