#include "apps/gateway/inbox.h"

#include "base/json.h"
#include "base/text.h"
#include "platform/net/replies.h"
#include "platform/os/clock.h"

namespace gpuwitness::gateway {
namespace {

constexpr size_t kMaxAlertsAtOnce = 50000;
constexpr size_t kMaxAlertsWaiting = 100000;
constexpr size_t kMaxBytesQueued = 64 << 20;

// Alertmanager tries again only after a 5xx, and Nightingale only after a 429.
net::HttpResponse try_again(const net::HttpRequest& request, std::string why) {
  return net::refusal(request.path == "/nightingale" ? 429 : 503, std::move(why));
}

}  // namespace

Inbox::Inbox(alerting::Store& store) : store_(store) {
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

net::HttpResponse Inbox::store(const net::HttpRequest& request) {
  const auto parse = request.path == "/nightingale" ? parse_nightingale : parse_alertmanager;
  auto delivery = parse(request.body, os::now().wall);
  if (!delivery) return net::refusal(400, delivery.error().message);
  if (delivery->alerts.size() > kMaxAlertsAtOnce)
    return net::refusal(413, fmt::format("a webhook may hold {} alerts; group them more finely", kMaxAlertsAtOnce));
  if (is_full()) return try_again(request, "the gateway is full");
  const std::string name = fmt::format("{}{:020}", kPrefix, next_number_++);
  const auto stored = store_.write({{name, to_json_text(*delivery)}});
  // It is handed on even if the write failed, so that a full disk stops no notification. The sender is then asked to
  // try again all the same, as a restart would lose the webhook.
  const std::lock_guard lock(mutex_);
  alerts_waiting_ += delivery->alerts.size();
  waiting_[name] = std::move(*delivery);
  arrived_.set();
  return stored ? net::json_response(R"({"status":"ok"})")
                : try_again(request, "cannot store it: " + stored.error().message);
}

std::vector<Delivery> Inbox::take_all(alerting::Store::Edits& edits) {
  const std::lock_guard lock(mutex_);
  arrived_.consume();
  alerts_waiting_ = 0;
  std::vector<Delivery> all;
  for (auto& [name, delivery] : std::exchange(waiting_, {})) {
    edits[name] = std::nullopt;
    all.push_back(std::move(delivery));
  }
  return all;
}

}  // namespace gpuwitness::gateway
