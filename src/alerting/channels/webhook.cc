// Any other receiver: the message's text without markup, and the notifications as JSON. docs/cards.md has the format.
#include "alerting/channels/chat_service.h"
#include "base/text.h"

namespace gpuwitness::alerting {
namespace webhook {
namespace {

constexpr size_t kMaxDigestBytes = 1 << 20;

// The id is the same in every attempt, so that a receiver can drop a repeat.
Json with_id(const Notification& notification) {
  Json json = encode_notification(notification);
  json["id"] = fmt::format("{:016x}", stable_hash(dump_json(json)));
  return json;
}

std::optional<std::string> make_body(const Draft& draft) {
  const Message& message = draft.message;
  Json cards = Json::array();
  for (const Notification& notification : draft.notifications) cards.push_back(with_id(notification));
  Json links = Json::array();
  for (const Link& link : message.links) links.push_back({{"label", link.label}, {"url", link.url}});
  const Json body = {{"version", 1},
                     {"title", message.title},
                     {"text", join(message.lines, "\n")},
                     {"links", links},
                     {"cards", cards}};
  // A single notification goes whole, however large.
  return dump_if_fits(body, draft.notifications.size() == 1 ? SIZE_MAX : kMaxDigestBytes);
}

Outcome read_reply(const Channel& channel, const net::HttpResponse& reply) {
  return is_success(reply) ? Outcome{} : read_failure(channel, reply);
}

}  // namespace
}  // namespace webhook

constexpr ChatService kWebhookService = {
    .pace = {0ms, 120},
    .make_body = webhook::make_body,
    .read_reply = webhook::read_reply,
};

}  // namespace gpuwitness::alerting
