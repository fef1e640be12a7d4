// A group robot of WeCom: Markdown, unsigned.
#include "alerting/channels/chat_service.h"

namespace gpuwitness::alerting {
namespace wecom {
namespace {

constexpr size_t kMaxTextBytes = 4096;

// It has only these three.
std::string_view colour_of(Tone tone) {
  if (tone == Tone::kGood) return "info";
  return tone == Tone::kNeutral ? "comment" : "warning";
}

std::optional<std::string> make_body(const Draft& draft) {
  const Message& message = draft.message;
  const std::string text = fmt::format("### <font color=\"{}\">{}</font>\n{}{}", colour_of(message.tone),
                                       escape_markup(message.title, kUnsafeInMarkdown),
                                       format_lines(message, kUnsafeInMarkdown, "> "), format_links(message, "\n\n"));
  if (text.size() > kMaxTextBytes) return std::nullopt;
  return dump_if_fits({{"msgtype", "markdown"}, {"markdown", {{"content", text}}}});
}

Outcome classify(int64_t code, std::string_view /*message*/) {
  using enum Outcome::Result;
  if (code == 45009) return {.result = kRateLimited, .wait = 1min};
  if (code == 45033) return {.result = kRateLimited, .wait = 5s};  // too many calls at once
  if (code == 40058 || code == 40008) return {kContentRefused};
  return {code == -1 ? kTryAgain : kMisconfigured};
}

Outcome read_reply(const Channel& channel, const net::HttpResponse& reply) {
  return read_coded_reply(channel, reply, {"errcode", "errmsg", classify});
}

}  // namespace
}  // namespace wecom

constexpr ChatService kWecomService = {
    .pace = {0ms, 9},  // it allows 20 a minute
    .make_body = wecom::make_body,
    .read_reply = wecom::read_reply,
};

}  // namespace gpuwitness::alerting
