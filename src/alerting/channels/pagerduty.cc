// PagerDuty's Events API v2. Each alert is one incident there, which only the alert's last notification resolves.
#include "alerting/channels/chat_service.h"
#include "base/text.h"

namespace gpuwitness::alerting {
namespace pagerduty {
namespace {

constexpr size_t kMaxSummaryBytes = 1000;  // it takes 1,024, and sanitize() cuts only near its limit
constexpr size_t kMaxEventBytes = 500000;

Json payload_of(const Message& message, const Notification& notification) {
  const std::string node = full_name(notification.cluster, notification.node);
  return {{"summary", sanitize(message.title, kMaxSummaryBytes)},
          {"source", node.empty() ? "gpuwitness" : node},
          {"severity", notification.severity == Health::kUnhealthy ? "critical" : "warning"},
          {"timestamp", format_time(notification.at)},
          {"custom_details", {{"text", join(message.lines, "\n")}, {"drill", notification.drill}}}};
}

std::optional<std::string> make_body(const Draft& draft) {
  const Notification& notification = draft.notifications.front();
  const bool resolves = is_final(notification.type);
  const bool acknowledges = notification.type == NotificationType::kAcknowledged;
  const char* action = acknowledges ? "acknowledge" : "trigger";
  Json event = {{"routing_key", draft.secret},
                {"event_action", resolves ? "resolve" : action},
                {"dedup_key", "gpuwitness-" + notification.alert_id}};
  if (resolves || acknowledges) return dump_json(event);
  event["payload"] = payload_of(draft.message, notification);
  event["links"] = Json::array();
  for (const Link& link : draft.message.links) event["links"].push_back({{"href", link.url}, {"text", link.label}});
  return dump_if_fits(event, kMaxEventBytes);
}

Outcome read_reply(const Channel& channel, const net::HttpResponse& reply) {
  const Json body = parse_json(reply.body).value_or(Json());
  const Json status = body.is_object() ? body.value("status", Json()) : Json();
  if (is_success(reply) && status == "success") return {};
  Outcome outcome = read_failure(channel, reply);
  if (reply.status != 400) return outcome;
  outcome.problem += ", " + without_secrets(reply.body, channel);
  // A wrong key is refused with the same status as a wrong event.
  if (status == "invalid event" && !contains(lower(reply.body), "routing"))
    outcome.result = Outcome::Result::kContentRefused;
  return outcome;
}

}  // namespace
}  // namespace pagerduty

constexpr ChatService kPagerdutyService = {
    .pace = {600ms, 100},  // it allows about 120 a minute
    .secret = Secret::kRequired,
    .tracks_alerts = true,
    .make_body = pagerduty::make_body,
    .read_reply = pagerduty::read_reply,
};

}  // namespace gpuwitness::alerting
