// What a chat service must define, and what the services share. Only alerting's own .cc files include this.
//
// Each service is one file of this folder: its limits, its request, and how to read its reply. Nothing here does I/O.
// A request is built as a JSON value, and no text of a notification may become markup in it.
#pragma once

#include "alerting/channel.h"
#include "base/json_codec.h"

namespace gpuwitness::alerting {

// What one request is made from.
struct Draft {
  const Message& message;
  std::span<const Notification> notifications;  // those that `message` words
  const std::string& secret;                    // empty if the channel has none
  Time now;
};

enum class Secret : uint8_t { kNone, kOptional, kRequired };

struct ChatService {
  Pace pace;
  Secret secret = Secret::kNone;
  bool tracks_alerts = false;  // see channel.h
  // The request's body; nothing if it is too large for the service.
  std::optional<std::string> (*make_body)(const Draft&) = nullptr;
  // Only for a service that wants the signature in the address.
  void (*sign_url)(net::Url&, const std::string& secret, Time now) = nullptr;
  Outcome (*read_reply)(const Channel&, const net::HttpResponse&) = nullptr;
};

extern const ChatService kFeishuService;
extern const ChatService kDingtalkService;
extern const ChatService kWecomService;
extern const ChatService kSlackService;
extern const ChatService kWebhookService;
extern const ChatService kPagerdutyService;
extern const ChatService kTeamsService;

// Requests.

// The characters that could be markup or a mention.
constexpr std::string_view kUnsafeInPlainText = "<>@&";
constexpr std::string_view kUnsafeInMarkdown = "<>@&[]*`#~_";

// The services document no escape, so each of the `unsafe` characters becomes its full-width twin. Long text is cut.
std::string escape_markup(std::string_view text, std::string_view unsafe);
// The message's lines, each escaped and behind `bullet`.
std::string format_lines(const Message& message, std::string_view unsafe, std::string_view bullet);
// The message's links behind `prefix`; empty if it has none. In `pattern`, {0} is the label and {1} the address.
std::string format_links(const Message& message, std::string_view prefix, std::string_view pattern = "[{0}]({1})");

constexpr size_t kMaxChatBodyBytes = 19000;  // Feishu and DingTalk take 20,000 bytes
// Nothing if the text would be larger than `max_bytes`.
std::optional<std::string> dump_if_fits(const Json& body, size_t max_bytes = kMaxChatBodyBytes);

// A notification as the outbox stores it. Defined in alerting/stored_json.cc.
Json encode_notification(const Notification& notification);

// Replies.

inline bool is_success(const net::HttpResponse& reply) { return reply.status >= 200 && reply.status < 300; }

// For showing part of a reply. A service, or a proxy before it, may echo the address.
std::string without_secrets(std::string text, const Channel& channel);

// Why a reply that is not the service's confirmation failed, going by its HTTP status.
Outcome read_failure(const Channel& channel, const net::HttpResponse& reply);

// For a service that answers 200 even to a request that failed, with a code in a JSON body. Code 0 is success.
struct ErrorCodes {
  const char* code_key;
  const char* message_key;
  Outcome (*classify)(int64_t code, std::string_view message);  // never called for 0; in lower case
};
Outcome read_coded_reply(const Channel& channel, const net::HttpResponse& reply, const ErrorCodes& codes);

}  // namespace gpuwitness::alerting
