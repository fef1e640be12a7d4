// An incoming webhook of Slack: blocks of plain text, unsigned.
#include "alerting/channels/chat_service.h"
#include "base/text.h"

namespace gpuwitness::alerting {
namespace slack {
namespace {

constexpr size_t kMaxHeaderBytes = 140;  // it takes 150, and sanitize() cuts only near its limit
constexpr size_t kMaxSectionBytes = 3000;
constexpr std::string_view kUnsafeInMrkdwn = "<>@&*`~";

Json plain_block(const char* type, const std::string& text) {
  return {{"type", type}, {"text", {{"type", "plain_text"}, {"text", text}, {"emoji", false}}}};
}

// The message's lines, in as few sections as hold them.
void add_sections(const Message& message, Json& blocks) {
  std::string section;
  for (const std::string& raw_line : message.lines) {
    const std::string line = escape_markup(raw_line, kUnsafeInPlainText);
    if (!section.empty() && section.size() + line.size() >= kMaxSectionBytes) {
      blocks.push_back(plain_block("section", section));
      section.clear();
    }
    section += (section.empty() ? "" : "\n") + line;
  }
  if (!section.empty()) blocks.push_back(plain_block("section", section));
}

std::optional<std::string> make_body(const Draft& draft) {
  const Message& message = draft.message;
  const std::string header = sanitize(escape_markup(message.title, kUnsafeInPlainText), kMaxHeaderBytes);
  Json blocks = Json::array({plain_block("header", header)});
  add_sections(message, blocks);
  if (!message.links.empty()) {
    const std::string links = format_links(message, "", "<{1}|{0}>");
    blocks.push_back({{"type", "section"}, {"text", {{"type", "mrkdwn"}, {"text", links}}}});
  }
  return dump_if_fits({{"text", escape_markup(message.title, kUnsafeInMrkdwn)}, {"blocks", blocks}});
}

Outcome read_reply(const Channel& channel, const net::HttpResponse& reply) {
  return is_success(reply) && trim(reply.body) == "ok" ? Outcome{} : read_failure(channel, reply);
}

}  // namespace
}  // namespace slack

constexpr ChatService kSlackService = {
    .pace = {1100ms, 20},  // it allows 1 a second
    .make_body = slack::make_body,
    .read_reply = slack::read_reply,
};

}  // namespace gpuwitness::alerting
