// A webhook of Microsoft Teams, from a workflow or an older connector: an Adaptive Card, unsigned.
#include "alerting/channels/chat_service.h"
#include "base/text.h"

namespace gpuwitness::alerting {
namespace teams {
namespace {

constexpr size_t kMaxCardBytes = 24000;  // it takes 28 KB, with what it adds itself

std::string_view colour_of(Tone tone) {
  switch (tone) {
    case Tone::kGood:
      return "Good";
    case Tone::kNeutral:
      return "Default";
    case Tone::kWarning:
      return "Warning";
    case Tone::kBad:
      break;
  }
  return "Attention";
}

// Its text is Markdown, and "{{" begins a function.
Json text_block(const std::string& text) {
  return {{"type", "TextBlock"}, {"text", escape_markup(text, "<>@&[]*`#~_{}")}, {"wrap", true}, {"spacing", "Small"}};
}

std::optional<std::string> make_body(const Draft& draft) {
  const Message& message = draft.message;
  Json title = text_block(message.title);
  title.update({{"weight", "Bolder"}, {"size", "Medium"}, {"color", colour_of(message.tone)}});
  Json blocks = Json::array({title});
  for (const std::string& line : message.lines) blocks.push_back(text_block(line));
  Json actions = Json::array();
  for (const Link& link : message.links)
    actions.push_back({{"type", "Action.OpenUrl"}, {"title", link.label}, {"url", link.url}});
  const Json card = {{"$schema", "http://adaptivecards.io/schemas/adaptive-card.json"},
                     {"type", "AdaptiveCard"},
                     {"version", "1.2"},
                     {"body", blocks},
                     {"actions", actions},
                     {"msteams", {{"width", "full"}}}};
  const Json attachment = {
      {"contentType", "application/vnd.microsoft.card.adaptive"}, {"contentUrl", nullptr}, {"content", card}};
  return dump_if_fits({{"type", "message"}, {"attachments", Json::array({attachment})}}, kMaxCardBytes);
}

// A workflow answers 202. A connector answers 200 with "1", and otherwise gives the real status in its text.
Outcome read_reply(const Channel& channel, const net::HttpResponse& reply) {
  if (reply.status == 202 || (is_success(reply) && trim(reply.body) == "1")) return {};
  std::string_view inner = after(reply.body, "HTTP error ");
  const auto inner_status = is_success(reply) ? consume_integer<int>(inner) : std::nullopt;
  return read_failure(channel, inner_status ? net::HttpResponse{.status = *inner_status} : reply);
}

}  // namespace
}  // namespace teams

constexpr ChatService kTeamsService = {
    .pace = {500ms, 2},  // a workflow may post 25 messages in five minutes
    .make_body = teams::make_body,
    .read_reply = teams::read_reply,
};

}  // namespace gpuwitness::alerting
