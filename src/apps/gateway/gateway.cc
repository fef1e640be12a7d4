// Wires the gateway together: webhooks go from the inbox to the alert tracker, and its notifications to the outbox.
#include "apps/gateway/gateway.h"

#include "alerting/alert_tracker.h"
#include "apps/gateway/alert_tracker.h"
#include "apps/gateway/fleet_routes.h"
#include "apps/gateway/inbox.h"
#include "base/json.h"
#include "base/text.h"
#include "outputs/http/metrics.h"
#include "outputs/http/pages.h"
#include "platform/net/exposition.h"
#include "platform/net/http_server.h"
#include "platform/net/replies.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "platform/os/service_manager.h"
#include "platform/os/state_folder.h"

namespace gpuwitness::gateway {
namespace {

constexpr size_t kMaxWebhookBytes = 16 << 20;
// Webhooks that follow each other this closely are one burst, which is cut off at kMaxBurstTime.
constexpr Duration kBurstGap = 1s;
constexpr Duration kMaxBurstTime = 10s;
constexpr Duration kEvaluationInterval = 3s;
constexpr Duration kMaxShutdownTime = 15s;

class Gateway {
 public:
  Gateway(const Options& options, alerting::Store& store, os::Fd socket)
      : token_(options.token),
        has_channel_(!options.notify.channels.empty()),
        prometheus_(options.prometheus),
        tracker_(store.load(std::string(AlertTracker::kPrefix)), prometheus_, options.notify.repeat),
        outbox_(options.notify, store),
        inbox_(std::make_unique<Inbox>(store)),
        fleet_(std::make_unique<FleetRoutes>(options.prometheus, options.notify.pages)),
        server_(
            std::move(socket), {},
            [this](const net::HttpRequest& request, const net::Respond& respond) { handle(request, respond); },
            kMaxWebhookBytes) {}

  // The inbox and the fleet's routes hold each request's `Respond`, which is valid only while the server exists. So
  // they go first, and handle() refuses what still comes.
  ~Gateway() {
    const std::lock_guard lock(shutdown_mutex_);
    inbox_.reset();
    fleet_.reset();
  }

  void run_until(const os::Fd& terminated) {
    while (!os::wait_for_input({terminated.get()}, 0ms)) {
      alerting::Store::Edits edits;
      receive_burst(edits);
      const auto notifications = tracker_.evaluate(os::now().wall, edits);
      outbox_.post(notifications, std::move(edits));
      open_count_ = tracker_.open_count();
      os::tell_service_manager(os::kAlive);
      os::wait_for_input({terminated.get(), inbox_->fd()}, kEvaluationInterval);
    }
  }

 private:
  // Hands the tracker the webhooks that wait and those that follow closely, so that they can share a notification.
  void receive_burst(alerting::Store::Edits& edits) {
    const Duration deadline = os::now().uptime + kMaxBurstTime;
    do {
      const auto deliveries = inbox_->take_all(edits);
      if (deliveries.empty()) return;
      for (const Delivery& delivery : deliveries) tracker_.receive(delivery, os::now().wall);
    } while (os::now().uptime < deadline && os::wait_for_input({inbox_->fd()}, kBurstGap));
  }

  // This and the functions below run on the server's thread.
  void handle(const net::HttpRequest& request, const net::Respond& respond) {
    const std::lock_guard lock(shutdown_mutex_);
    if (!inbox_) return respond(net::refusal(503, "the gateway is stopping"));
    const bool is_webhook = request.path == "/alertmanager" || request.path == "/nightingale";
    if (request.method != (is_webhook ? "POST" : "GET"))
      return respond(net::refusal(405, "webhooks take POST, and the rest GET"));
    if (is_webhook) return handle_webhook(request, respond);
    if (auto file = http::serve_page(request.path, "fleet.html")) return respond(std::move(*file));
    if (fleet_->take(request, respond)) return;
    if (request.path == "/metrics") return respond(net::metrics_response(metrics()));
    if (request.path == "/healthz") return respond(net::json_response(R"({"status":"ok"})"));
    respond(net::refusal(
        404, "there is no such route; try /, /api/v1/fleet, /alertmanager, /nightingale, /metrics or /healthz"));
  }

  void handle_webhook(const net::HttpRequest& request, const net::Respond& respond) {
    const auto refuse = [&](int status, const char* why) {
      ++inbox_->refused;
      respond(net::refusal(status, why));
    };
    if (!token_.empty() && !net::has_token(request, token_))
      return refuse(401, "send the token as a bearer token, a Basic password or ?token=");
    if (!has_channel_) return refuse(503, "this gateway has nowhere to send cards; start it with --notify CHANNEL=URL");
    inbox_->receive(request, respond);
  }

  std::string metrics() const {
    net::Exposition out("");
    out.family("gpuwitness_gateway_webhooks_total", "counter", "Webhooks received.");
    out.sample({{"result", "accepted"}}, static_cast<double>(inbox_->accepted));
    out.sample({{"result", "refused"}}, static_cast<double>(inbox_->refused));
    out.family("gpuwitness_gateway_open_cases", "gauge", "Subjects whose alert fires, or whose end is not confirmed.");
    out.sample({}, static_cast<double>(open_count_));
    out.family("gpuwitness_gateway_alerts_dropped_total", "counter", "Alerts beyond the limit of open cases.");
    out.sample({}, static_cast<double>(tracker_.dropped()));
    out.family("gpuwitness_gateway_prometheus_up", "gauge", "1 if Prometheus answered the latest query.");
    if (const auto up = prometheus_.is_up()) out.sample({}, *up ? 1 : 0);
    http::write_channels(out, outbox_.status());
    return out.take();
  }

  const std::string token_;
  const bool has_channel_;
  Prometheus prometheus_;
  AlertTracker tracker_;
  alerting::Outbox outbox_;
  std::atomic<size_t> open_count_ = 0;
  std::mutex shutdown_mutex_;  // keeps the next two alive while handle() uses them
  std::unique_ptr<Inbox> inbox_;
  std::unique_ptr<FleetRoutes> fleet_;
  net::HttpServer server_;  // last, as its thread uses all of the above
};

Result<> check_item(std::string_view name, std::string_view body) {
  if (name.starts_with(AlertTracker::kPrefix)) return from_json_text<AlertState>(body).map([](const AlertState&) {});
  if (name.starts_with(Inbox::kPrefix)) return from_json_text<Delivery>(body).map([](const Delivery&) {});
  return alerting::check_agent_item(name, body);
}

}  // namespace

Result<> run(Options options) {
  const os::Fd terminated = os::catch_termination();
  const auto lock = os::lock_state_folder(options.state_dir, "gateway or agent");
  if (!lock) return propagate(lock);
  const auto store = alerting::Store::open(os::join_path(options.state_dir, "outbox.db"), check_item);
  if (!store) return propagate(store);
  auto socket = net::listen_tcp(options.listen);
  if (!socket) return fail("{}\n  Choose another address with --listen.", socket.error().message);
  os::log("gateway: serving http://{}/metrics, /alertmanager, /nightingale and the page at /; the state is in {}",
          net::reachable(options.listen), sanitize(options.state_dir));
  if (!options.prometheus) os::log("without --prometheus, cards are plain and no recovery can be confirmed");

  if (options.token.empty() && !options.listen.is_loopback())
    os::log("without --token-file, anyone who reaches this port can have cards sent");
  Gateway gateway(options, **store, std::move(*socket));
  gateway.run_until(terminated);
  os::exit_at_the_latest(kMaxShutdownTime);
  return {};
}

}  // namespace gpuwitness::gateway
