// Wires the gateway together: webhooks go from the inbox to the alert tracker, and its notifications to the outbox.
#include "apps/gateway/gateway.h"

#include "alerting/alert_tracker.h"
#include "apps/gateway/alerts/alert_tracker.h"
#include "apps/gateway/alerts/inbox.h"
#include "apps/gateway/background.h"
#include "apps/gateway/fleet/fleet_routes.h"
#include "apps/gateway/retire.h"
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

constexpr const char* kTokenAdvice = "send the token as a bearer token, a Basic password or ?token=";
constexpr size_t kMaxNodeNameBytes = 1024;  // with its cluster
constexpr size_t kMaxWebhookBytes = 16 << 20;
// Webhooks that follow each other this closely are one burst, which is cut off at kMaxBurstTime.
constexpr Duration kBurstGap = 1s;
constexpr Duration kMaxBurstTime = 10s;
constexpr Duration kMaxSleep = 1s;
constexpr Duration kMaxShutdownTime = 25s;

std::vector<std::string> names_in(const std::vector<alerting::Channel>& channels) {
  std::vector<std::string> names;
  names.reserve(channels.size());
  for (const alerting::Channel& channel : channels) names.push_back(channel.name);
  return names;
}

class Gateway {
 public:
  Gateway(const Options& options, alerting::Store& store, os::Fd socket)
      : options_(options),
        store_(store),
        // Without a store there is nothing to wait for.
        tracker_({options.cluster_labels, options.notify.repeat, options.prometheus ? options.store_lag : 0ms},
                 store.load(std::string(AlertTracker::kPrefix)), store.load(std::string(AlertTracker::kRetiredPrefix))),
        outbox_(options.notify, store),
        inbox_(std::make_unique<Inbox>(store, options.cluster_labels, names_in(options.notify.channels))),
        fleet_(std::make_unique<FleetRoutes>(options.prometheus, options.notify.pages)),
        server_(
            std::move(socket), {},
            [this](const net::HttpRequest& request, const net::Respond& respond) { handle(request, respond); },
            kMaxWebhookBytes) {}

  // These hold requests' `Respond`, which is valid only while the server exists. So they go first, and handle() refuses
  // what still comes.
  ~Gateway() {
    const std::lock_guard lock(mutex_);
    inbox_.reset();
    fleet_.reset();
  }

  void run_until(const os::Fd& terminated) {
    Background background;
    publish_counts();
    while (!os::wait_for_input({terminated.get()}, 0ms)) {
      alerting::Store::Edits edits;
      receive_burst(edits);
      for (const auto& [request, respond] : retirements_.take_all()) start_retiring(request, respond, background);
      background.run_sequels();
      edits.merge(tracker_.take_edits(os::now().wall));
      outbox_.post(std::exchange(notifications_, {}), std::move(edits));
      for (AlertTracker::Job& job : tracker_.due_jobs(os::now().wall)) start_lookup(std::move(job), background);
      publish_counts();
      os::tell_service_manager(os::kAlive);
      os::wait_for_input({terminated.get(), inbox_->fd(), retirements_.fd(), background.fd()}, kMaxSleep);
    }
    os::exit_at_the_latest(kMaxShutdownTime);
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

  void start_lookup(AlertTracker::Job job, Background& background) {
    background.start([this, job = std::move(job)]() -> Background::Sequel {
      const bool is_asked = options_.prometheus && !job.lookup.nodes.empty();
      // A std::function must be copyable, and the facts are large.
      auto facts = std::make_shared<Facts>(is_asked ? look_up(*options_.prometheus, job.lookup)
                                                    : Facts{.current = Answer::failure("")});
      return [this, job, facts, is_asked] {
        if (is_asked) note_status(facts->current);
        if (facts->history) note_history(*facts->history, job.lookup);
        std::ranges::move(tracker_.evaluate(job, std::move(*facts), os::now().wall),
                          std::back_inserter(notifications_));
      };
    });
  }

  void note_status(const Answer& answer) {
    const bool is_up = answer.coverage == Coverage::kComplete;
    const std::lock_guard lock(mutex_);
    if (!is_up && prometheus_is_up_.value_or(true))
      os::log("Prometheus does not answer in full, so no recovery is confirmed: {}", answer.problem);
    if (is_up && !prometheus_is_up_.value_or(true)) os::log("Prometheus answers again");
    prometheus_is_up_ = is_up;
  }

  void note_history(const Answer& answer, const Lookup& lookup) {
    if (answer.problem.empty() || answer.problem == history_problem_) return;
    history_problem_ = answer.problem;
    os::log("Prometheus does not say how the incidents of {} ended: {}", join(lookup.nodes, ", "), answer.problem);
  }

  void start_retiring(const RetireRequest& request, const net::Respond& respond, Background& background) {
    background.start([this, request, respond]() -> Background::Sequel {
      const Answer traces = options_.prometheus ? find_node(*options_.prometheus, request.name()) : Answer();
      return [this, request, respond, traces] { respond(retire(request, traces)); };
    });
  }

  net::HttpResponse retire(const RetireRequest& request, const Answer& traces) {
    const Time now = os::now().wall;
    const auto nodes =
        plan_retirement(request, traces, tracker_.clusters_of(request.name()), options_.cluster_labels, now);
    if (!nodes) return net::refusal(net::http_status_of(nodes.error().code), nodes.error().message);
    for (const RetiredNode& node : *nodes) tracker_.retire(node);
    os::log("{} has retired {}", sanitize(request.by, 100), sanitize(request.node));
    outbox_.post(std::exchange(notifications_, {}), tracker_.take_edits(now));
    const std::string problem = store_.problem().value_or("");
    if (!problem.empty()) return net::refusal(503, "it is retired only until the gateway restarts: " + problem);
    return net::json_response(R"({"status":"ok"})");
  }

  // For the other threads.
  void publish_counts() {
    const auto keys = tracker_.open_keys();
    inbox_->set_open_keys(keys);
    net::Exposition retired("");
    write_retired(retired, tracker_.retired());
    const std::lock_guard lock(mutex_);
    open_count_ = keys.size();
    retired_series_ = retired.take();
  }

  // This and the functions below run on the server's thread.
  void handle(const net::HttpRequest& request, const net::Respond& respond) {
    const std::lock_guard lock(mutex_);
    if (!inbox_) return respond(net::refusal(503, "the gateway is stopping"));
    const bool is_webhook = request.path == "/alertmanager" || request.path == "/nightingale";
    const bool is_change = is_webhook || request.path == kRetireRoute;
    if (request.method != (is_change ? "POST" : "GET"))
      return respond(net::refusal(405, "webhooks and retirements take POST, and the rest GET"));
    if (request.path == kRetireRoute) return handle_retirement(request, respond);
    if (is_webhook) return handle_webhook(request, respond);
    if (auto file = http::serve_page(request.path, "fleet.html")) return respond(std::move(*file));
    if (fleet_->take(request, respond)) return;
    if (request.path == "/metrics") return respond(net::metrics_response(metrics()));
    if (request.path == "/healthz") return respond(net::json_response(R"({"status":"ok"})"));
    respond(net::refusal(
        404, "there is no such route; try /, /api/v1/fleet, /alertmanager, /nightingale, /metrics or /healthz"));
  }

  bool lacks_token(const net::HttpRequest& request) const {
    return !options_.token.empty() && !net::has_token(request, options_.token);
  }

  void handle_retirement(const net::HttpRequest& request, const net::Respond& respond) {
    if (lacks_token(request)) return respond(net::refusal(401, kTokenAdvice));
    // A page of another site cannot make a browser send this type.
    if (!request.header("content-type").starts_with("application/json"))
      return respond(net::refusal(415, "send it as application/json"));
    const auto wanted = from_json_text<RetireRequest>(request.body);
    if (!wanted || wanted->name().empty() || wanted->node.size() > kMaxNodeNameBytes || wanted->by.empty())
      return respond(net::refusal(400, R"(send {"node": NAME, "by": WHO}, and a "note" if you like)"));
    if (!retirements_.try_push({*wanted, respond})) respond(net::refusal(503, "the gateway is busy; try again"));
  }

  void handle_webhook(const net::HttpRequest& request, const net::Respond& respond) {
    const auto refuse = [&](int status, const char* why) {
      ++inbox_->refused;
      respond(net::refusal(status, why));
    };
    if (lacks_token(request)) return refuse(401, kTokenAdvice);
    if (options_.notify.channels.empty())
      return refuse(503, "this gateway has nowhere to send messages; start it with --notify CHANNEL=URL");
    inbox_->receive(request, respond);
  }

  std::string metrics() const {
    net::Exposition out("");
    out.family("gpuwitness_gateway_webhooks_total", "counter", "Webhooks received.");
    out.sample({{"result", "accepted"}}, static_cast<double>(inbox_->accepted));
    out.sample({{"result", "refused"}}, static_cast<double>(inbox_->refused));
    out.family("gpuwitness_gateway_open_cases", "gauge", "Subjects whose alert fires, or whose end is not confirmed.");
    out.sample({}, static_cast<double>(open_count_));
    out.family("gpuwitness_gateway_alerts_dropped_total", "counter", "Alerts that found no room, and were refused.");
    out.sample({}, static_cast<double>(inbox_->alerts_without_room));
    out.family("gpuwitness_gateway_prometheus_up", "gauge", "1 if Prometheus answered the latest query in full.");
    if (prometheus_is_up_) out.sample({}, *prometheus_is_up_ ? 1 : 0);
    http::write_channels(out, outbox_.status());
    return out.take() + retired_series_;
  }

  const Options& options_;
  alerting::Store& store_;
  // Only the main thread uses these three.
  AlertTracker tracker_;
  std::vector<alerting::Notification> notifications_;  // since the last post
  std::string history_problem_;                        // the latest that was logged

  alerting::Outbox outbox_;
  os::Queue<std::pair<RetireRequest, net::Respond>> retirements_{0};

  std::mutex mutex_;  // guards the next three, and keeps the two after them alive while handle() uses them
  size_t open_count_ = 0;
  std::optional<bool> prometheus_is_up_;  // nothing before the first query
  std::string retired_series_;
  std::unique_ptr<Inbox> inbox_;
  std::unique_ptr<FleetRoutes> fleet_;
  net::HttpServer server_;  // last, as its thread uses all of the above
};

Result<> check_item(std::string_view name, std::string_view body) {
  if (name.starts_with(AlertTracker::kPrefix))
    return from_json_text<TrackedAlert>(body).map([](const TrackedAlert&) {});
  if (name.starts_with(AlertTracker::kRetiredPrefix))
    return from_json_text<RetiredNode>(body).map([](const RetiredNode&) {});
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
  if (!options.prometheus) os::log("without --prometheus, messages are plain and no recovery can be confirmed");

  if (options.token.empty() && !options.listen.is_loopback())
    os::log("with --no-token, anyone who reaches this port can have messages sent, and retire nodes");
  Gateway gateway(options, **store, std::move(*socket));
  gateway.run_until(terminated);
  return {};
}

}  // namespace gpuwitness::gateway
