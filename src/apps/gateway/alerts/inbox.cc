#include "apps/gateway/alerts/inbox.h"

#include <algorithm>
#include <set>

#include "base/json.h"
#include "base/text.h"
#include "platform/net/replies.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"

namespace gpuwitness::gateway {
namespace {

constexpr size_t kMaxAlertsAtOnce = 50000;
constexpr size_t kMaxOpenAlerts = 50000;
constexpr size_t kMaxAlertsWaiting = 100000;
constexpr size_t kMaxBytesQueued = 64 << 20;

// Alertmanager tries again only after a 5xx, and Nightingale only after a 429.
net::HttpResponse try_again(const net::HttpRequest& request, std::string why) {
  return net::refusal(request.path == "/nightingale" ? 429 : 503, std::move(why));
}

}  // namespace

Inbox::Inbox(alerting::Store& store, ClusterLabels cluster_labels, std::vector<std::string> channels)
    : store_(store), cluster_labels_(std::move(cluster_labels)), channels_(std::move(channels)) {
  for (const auto& [number, body] : store.load(std::string(kPrefix))) {
    waiting_[std::string(kPrefix) + number] = from_json_text<Delivery>(body).value_or(Delivery());
    next_number_ = parse_integer<uint64_t>(number).value_or(0) + 1;
  }
  worker_.start([this] {
    while (worker_.wait(Duration::max(), requests_.fd())) answer_requests();
  });
}

void Inbox::answer_requests() {
  for (const auto& [request, respond] : requests_.take_all()) {
    net::HttpResponse response = store(request);
    ++(response.status == 200 ? accepted : refused);
    bytes_queued_ -= request.body.size();
    respond(std::move(response));
  }
}

bool Inbox::is_full() {
  const std::lock_guard lock(mutex_);
  return alerts_waiting_ >= kMaxAlertsWaiting;
}

void Inbox::receive(const net::HttpRequest& request, const net::Respond& respond) {
  const size_t queued = bytes_queued_ += request.body.size();
  if (queued <= kMaxBytesQueued && requests_.try_push({request, respond})) return;
  bytes_queued_ -= request.body.size();
  ++refused;
  respond(try_again(request, "the gateway is busy"));
}

Result<Delivery> Inbox::parse(const net::HttpRequest& request) const {
  std::set<std::string> picked;
  for (const std::string_view parameter : split(request.query, "&")) {
    if (!parameter.starts_with("to=")) continue;
    const std::string names = net::query_value(parameter, "to");
    for (const std::string_view name : split(names, ",")) picked.emplace(trim(name));
  }
  for (const std::string& name : picked) {
    if (std::ranges::count(channels_, name) == 0)
      return fail("?to= names no channel '{}'; this gateway has {}", sanitize(name, 100), join(channels_, ", "));
  }
  const auto parse_body = request.path == "/nightingale" ? parse_nightingale : parse_alertmanager;
  auto delivery = parse_body(request.body, cluster_labels_, os::now().wall);
  if (delivery) delivery->channels.assign(picked.begin(), picked.end());
  return delivery;
}

size_t Inbox::take_out_what_has_no_room(Delivery& delivery) {
  const std::lock_guard lock(mutex_);
  std::vector<Alert> accepted_alerts;
  for (Alert& alert : delivery.alerts) {
    const uint64_t key = stable_hash(key_of(alert, delivery));
    if (!open_keys_.contains(key) && open_keys_.size() + new_keys_.size() < kMaxOpenAlerts) new_keys_.insert(key);
    if (open_keys_.contains(key) || new_keys_.contains(key)) accepted_alerts.push_back(std::move(alert));
  }
  const size_t taken_out = delivery.alerts.size() - accepted_alerts.size();
  delivery.alerts = std::move(accepted_alerts);
  return taken_out;
}

void Inbox::set_open_keys(const std::vector<std::string_view>& keys) {
  std::unordered_set<uint64_t> hashes;
  for (const std::string_view key : keys) hashes.insert(stable_hash(key));
  const std::lock_guard lock(mutex_);
  open_keys_ = std::move(hashes);
}

net::HttpResponse Inbox::store(const net::HttpRequest& request) {
  auto delivery = parse(request);
  if (!delivery) {
    os::log("refused a webhook: {}", delivery.error().message);
    return net::refusal(400, delivery.error().message);
  }
  if (delivery->alerts.size() > kMaxAlertsAtOnce)
    return net::refusal(413, fmt::format("a webhook may hold {} alerts; group them more finely", kMaxAlertsAtOnce));
  if (is_full()) return try_again(request, "the gateway is full");
  const size_t without_room = take_out_what_has_no_room(*delivery);
  alerts_without_room += without_room;
  const std::string name = fmt::format("{}{:020}", kPrefix, next_number_++);
  const auto stored = store_.write({{name, to_json_text(*delivery)}});
  // It is handed on even if the write failed, so that a full disk stops no notification. The sender is then asked to
  // try again all the same, as a restart would lose the webhook.
  const std::lock_guard lock(mutex_);
  alerts_waiting_ += delivery->alerts.size();
  waiting_[name] = std::move(*delivery);
  arrived_.set();
  if (without_room > 0) {
    return try_again(request, fmt::format("the gateway tracks {} alerts, and has no room for {} of these",
                                          kMaxOpenAlerts, without_room));
  }
  return stored ? net::json_response(R"({"status":"ok"})")
                : try_again(request, "cannot store it: " + stored.error().message);
}

std::vector<Delivery> Inbox::take_all(alerting::Store::Edits& edits) {
  const std::lock_guard lock(mutex_);
  arrived_.consume();
  alerts_waiting_ = 0;
  open_keys_.merge(new_keys_);
  new_keys_.clear();
  std::vector<Delivery> all;
  for (auto& [name, delivery] : std::exchange(waiting_, {})) {
    edits[name] = std::nullopt;
    all.push_back(std::move(delivery));
  }
  return all;
}

}  // namespace gpuwitness::gateway
