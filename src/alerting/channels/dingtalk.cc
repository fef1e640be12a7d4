// A custom robot of DingTalk: Markdown, signed in the address.
#include "alerting/channels/chat_service.h"
#include "base/text.h"
#include "platform/net/crypto.h"

namespace gpuwitness::alerting {
namespace dingtalk {
namespace {

std::optional<std::string> make_body(const Draft& draft) {
  const Message& message = draft.message;
  const std::string title = escape_markup(message.title, kUnsafeInMarkdown);
  const std::string text = fmt::format("### {}\n\n{}{}", title, format_lines(message, kUnsafeInMarkdown, "- "),
                                       format_links(message, "\n\n"));
  return dump_if_fits(
      {{"msgtype", "markdown"}, {"markdown", {{"title", title}, {"text", text}}}, {"at", {{"isAtAll", false}}}});
}

void sign_url(net::Url& url, const std::string& secret, Time now) {
  const std::string milliseconds = std::to_string(now.time_since_epoch().count());
  const std::string signature = net::base64(net::hmac_sha256(secret, milliseconds + "\n" + secret));
  url.target += fmt::format("{}timestamp={}&sign={}", contains(url.target, "?") ? "&" : "?", milliseconds,
                            net::percent_encoded(signature));
}

Outcome classify(int64_t code, std::string_view /*message*/) {
  using enum Outcome::Result;
  if (code == 410100 || code == 130101 || code == 90030) return {.result = kRateLimited, .wait = 10min};
  if (code == 660026) return {.result = kRateLimited, .wait = 1min};
  if ((code >= 430101 && code <= 430104) || code == 460101) return {kContentRefused};
  return {code == -1 ? kTryAgain : kMisconfigured};
}

Outcome read_reply(const Channel& channel, const net::HttpResponse& reply) {
  return read_coded_reply(channel, reply, {"errcode", "errmsg", classify});
}

}  // namespace
}  // namespace dingtalk

constexpr ChatService kDingtalkService = {
    .pace = {0ms, 9},  // it allows 20 a minute
    .secret = Secret::kOptional,
    .make_body = dingtalk::make_body,
    .sign_url = dingtalk::sign_url,
    .read_reply = dingtalk::read_reply,
};

}  // namespace gpuwitness::alerting
