// A custom bot of Feishu or Lark: an interactive card, signed in its body.
#include "alerting/channels/chat_service.h"
#include "base/text.h"
#include "platform/net/crypto.h"

namespace gpuwitness::alerting {
namespace feishu {
namespace {

std::string_view colour_of(Tone tone) {
  switch (tone) {
    case Tone::kGood:
      return "green";
    case Tone::kNeutral:
      return "blue";
    case Tone::kWarning:
      return "orange";
    case Tone::kBad:
      break;
  }
  return "red";
}

Json text(const char* tag, const std::string& content) { return {{"tag", tag}, {"content", content}}; }

Json paragraph(const char* tag, const std::string& content) { return {{"tag", "div"}, {"text", text(tag, content)}}; }

std::optional<std::string> make_body(const Draft& draft) {
  const Message& message = draft.message;
  const Json header = {{"template", colour_of(message.tone)},
                       {"title", text("plain_text", escape_markup(message.title, kUnsafeInPlainText))}};
  Json elements = Json::array({paragraph("plain_text", format_lines(message, kUnsafeInPlainText, ""))});
  if (!message.links.empty()) elements.push_back(paragraph("lark_md", format_links(message, "")));
  Json body = {{"msg_type", "interactive"}};
  body["card"] = {{"config", {{"wide_screen_mode", true}}}, {"header", header}, {"elements", elements}};
  if (!draft.secret.empty()) {
    const std::string seconds = std::to_string(draft.now.time_since_epoch() / 1s);
    body["timestamp"] = seconds;
    body["sign"] = net::base64(net::hmac_sha256(seconds + "\n" + draft.secret, ""));
  }
  return dump_if_fits(body);
}

Outcome classify(int64_t code, std::string_view message) {
  using enum Outcome::Result;
  // 9499 stands for both a rate limit and a bad request.
  if (code == 11232 || (code == 9499 && contains(message, "too many"))) return {.result = kRateLimited, .wait = 5s};
  if (code == 9499 || code == 11246) return {kContentRefused};
  const bool is_about_the_bot = code >= 19000 && code < 19100;
  return {is_about_the_bot ? kMisconfigured : kTryAgain};
}

Outcome read_reply(const Channel& channel, const net::HttpResponse& reply) {
  return read_coded_reply(channel, reply, {"code", "msg", classify});
}

}  // namespace
}  // namespace feishu

constexpr ChatService kFeishuService = {
    .pace = {250ms, 20},  // it allows 5 a second, and 100 a minute
    .secret = Secret::kOptional,
    .make_body = feishu::make_body,
    .read_reply = feishu::read_reply,
};

}  // namespace gpuwitness::alerting
