// Each service's request and reply. Messages are built as JSON values, and no text of a notification is ever markup.
#include <algorithm>

#include "alerting/channel.h"
#include "alerting/notification_fields.h"
#include "base/json_text.h"
#include "base/text.h"
#include "platform/net/crypto.h"

namespace gpuwitness::alerting {
namespace {

constexpr size_t kMaxBodyBytes = 19000;  // Feishu and DingTalk take 20,000 bytes
constexpr size_t kMaxWecomTextBytes = 4096;
constexpr size_t kMaxSlackHeaderBytes = 150;
constexpr size_t kMaxSlackSectionBytes = 3000;
constexpr size_t kMaxWebhookBodyBytes = 1 << 20;
constexpr size_t kMaxLineLength = 700;

// The services document no escape, so what could be markup or a mention becomes its full-width twin.
std::string escape_markup(std::string_view text, std::string_view dangerous) {
  std::string out;
  for (const char c : sanitize(text, kMaxLineLength)) {
    // One underscore is part of many names, and at worst makes italics. Two make bold.
    if (!contains(dangerous, {&c, 1}) || (c == '_' && !out.ends_with('_'))) {
      out += c;
      continue;
    }
    const int code = c + 0xfee0;
    out += {'\xef', static_cast<char>(0x80 | (code >> 6 & 0x3f)), static_cast<char>(0x80 | (code & 0x3f))};
  }
  return out;
}

constexpr std::string_view kInPlainText = "<>@&";
constexpr std::string_view kInMarkdown = "<>@&[]*`#~_";

std::string text_of(const Message& message, std::string_view dangerous, std::string_view bullet) {
  std::vector<std::string> lines;
  lines.reserve(message.lines.size());
  for (const std::string& line : message.lines) lines.push_back(std::string(bullet) + escape_markup(line, dangerous));
  return join(lines, "\n");
}

// `pattern` takes the label and the address.
std::string links_of(const Message& message, std::string_view lead, std::string_view pattern = "[{0}]({1})") {
  std::vector<std::string> links;
  links.reserve(message.links.size());
  for (const Link& link : message.links) links.push_back(fmt::format(fmt::runtime(pattern), link.label, link.url));
  return links.empty() ? "" : std::string(lead) + join(links, " · ");
}

std::optional<Json> feishu(const Message& message, const std::string& secret, Time now) {
  constexpr std::string_view kColours[] = {"green", "blue", "orange", "red"};
  const auto plain = [](const std::string& text) { return Json{{"tag", "plain_text"}, {"content", text}}; };
  Json body = {{"msg_type", "interactive"}};
  body["card"] = {{"config", {{"wide_screen_mode", true}}},
                  {"header",
                   {{"template", kColours[static_cast<size_t>(message.tone)]},
                    {"title", plain(escape_markup(message.title, kInPlainText))}}},
                  {"elements", Json::array({{{"tag", "div"}, {"text", plain(text_of(message, kInPlainText, ""))}}})}};
  if (!message.links.empty())
    body["card"]["elements"].push_back(
        {{"tag", "div"}, {"text", {{"tag", "lark_md"}, {"content", links_of(message, "")}}}});
  if (!secret.empty()) {
    const std::string stamp = std::to_string(now.time_since_epoch() / 1s);
    body["timestamp"] = stamp;
    body["sign"] = net::base64(net::hmac_sha256(stamp + "\n" + secret, ""));
  }
  return body;
}

Json dingtalk(const Message& message) {
  const std::string title = escape_markup(message.title, kInMarkdown);
  return {{"msgtype", "markdown"},
          {"markdown",
           {{"title", title},
            {"text", "### " + title + "\n\n" + text_of(message, kInMarkdown, "- ") + links_of(message, "\n\n")}}},
          {"at", {{"isAtAll", false}}}};
}

std::optional<Json> wecom(const Message& message) {
  constexpr std::string_view kColours[] = {"info", "comment", "warning", "warning"};
  const std::string text = fmt::format(
      "### <font color=\"{}\">{}</font>\n{}", kColours[static_cast<size_t>(message.tone)],
      escape_markup(message.title, kInMarkdown), text_of(message, kInMarkdown, "> ") + links_of(message, "\n\n"));
  if (text.size() > kMaxWecomTextBytes) return std::nullopt;
  return Json{{"msgtype", "markdown"}, {"markdown", {{"content", text}}}};
}

Json slack(const Message& message) {
  const auto block = [](const char* type, const std::string& text) {
    return Json{{"type", type}, {"text", {{"type", "plain_text"}, {"text", text}, {"emoji", false}}}};
  };
  Json blocks =
      Json::array({block("header", sanitize(escape_markup(message.title, kInPlainText), kMaxSlackHeaderBytes - 10))});
  std::string section;
  for (const std::string& raw : message.lines) {
    const std::string line = escape_markup(raw, kInPlainText);
    if (!section.empty() && section.size() + line.size() >= kMaxSlackSectionBytes)
      blocks.push_back(block("section", std::exchange(section, {})));
    section += (section.empty() ? "" : "\n") + line;
  }
  if (!section.empty()) blocks.push_back(block("section", section));
  if (!message.links.empty())
    blocks.push_back(
        {{"type", "section"}, {"text", {{"type", "mrkdwn"}, {"text", links_of(message, "", "<{1}|{0}>")}}}});
  return {{"text", escape_markup(message.title, "<>@&*`~")}, {"blocks", blocks}};
}

Json webhook(const Message& message, std::span<const Notification> notifications) {
  Json list = Json::array();
  for (const Notification& notification : notifications) {
    Json json = encode(notification);
    json["id"] = fmt::format("{:016x}", stable_hash(dump_json(json)));
    list.push_back(std::move(json));
  }
  Json links = Json::array();
  for (const Link& link : message.links) links.push_back({{"label", link.label}, {"url", link.url}});
  return {
      {"version", 1}, {"title", message.title}, {"text", join(message.lines, "\n")}, {"links", links}, {"cards", list}};
}

std::optional<Json> json_of(const Channel& channel, const Message& message, std::span<const Notification> notifications,
                            Time now) {
  switch (channel.service) {
    case Service::kFeishu:
      return feishu(message, channel.secret, now);
    case Service::kDingtalk:
      return dingtalk(message);
    case Service::kWecom:
      return wecom(message);
    case Service::kSlack:
      return slack(message);
    case Service::kWebhook:
      break;
  }
  return webhook(message, notifications);
}

// Nothing if it is too large.
std::optional<std::string> body_of(const Channel& channel, const Message& message,
                                   std::span<const Notification> notifications, Time now) {
  const std::optional<Json> json = json_of(channel, message, notifications, now);
  if (!json) return std::nullopt;
  std::string body = dump_json(*json);
  const bool fits = channel.service == Service::kWebhook
                        ? notifications.size() == 1 || body.size() <= kMaxWebhookBodyBytes
                        : body.size() <= kMaxBodyBytes;
  return fits ? std::optional(std::move(body)) : std::nullopt;
}

// A service, or a proxy before it, may echo the address.
std::string without_secrets(std::string text, const Channel& channel) {
  std::string all = fmt::format("{}/{}/{}", channel.url.target, channel.url.credentials, channel.secret);
  std::ranges::replace_if(all, [](char c) { return contains("?&=:", {&c, 1}); }, '/');
  for (const std::string_view part : split(all, "/")) {
    for (size_t at = 0; part.size() >= 6 && (at = text.find(part, at)) != std::string::npos; at += 3)
      text.replace(at, part.size(), "***");
  }
  return sanitize(text, 200);
}

Outcome by_code(Service service, int64_t code) {
  using enum Outcome::Result;
  if (code == 0) return {kDelivered};
  switch (service) {
    case Service::kFeishu:
      if (code == 11232) return {kRateLimited, "", 5s};
      return {code == 9499 ? kContentRefused : code >= 19000 && code < 19100 ? kMisconfigured : kTryAgain};
    case Service::kWecom:
      if (code == 45009) return {kRateLimited, "", 1min};
      if (code == 40058 || code == 40008) return {kContentRefused};
      break;
    case Service::kDingtalk:
      if (code == 410100 || code == 130101 || code == 90030) return {kRateLimited, "", 10min};
      if ((code >= 430101 && code <= 430104) || code == 460101) return {kContentRefused};
      break;
    case Service::kSlack:
    case Service::kWebhook:
      break;
  }
  return {code == -1 ? kTryAgain : kMisconfigured};
}

Outcome by_status(const net::HttpResponse& reply) {
  using enum Outcome::Result;
  if (reply.status == 429) {
    return {kRateLimited, "",
            std::chrono::seconds(std::clamp(parse_integer<int>(reply.retry_after).value_or(5), 1, 3600))};
  }
  // Any proxy can say 400, and that must not empty the outbox. These words are Slack's.
  const bool slack_refuses =
      reply.status == 400 && (reply.body.starts_with("invalid_") || reply.body.starts_with("no_text"));
  if (slack_refuses || reply.status == 413) return {kContentRefused};
  return {reply.status >= 300 && reply.status < 500 && reply.status != 408 ? kMisconfigured : kTryAgain};
}

}  // namespace

Request make_request(const Channel& channel, std::span<const Notification> notifications, Language language, Time now) {
  Request request{.url = channel.url};
  if (channel.service == Service::kDingtalk && !channel.secret.empty()) {
    const std::string stamp = std::to_string(now.time_since_epoch().count());
    request.url.target +=
        fmt::format("{}timestamp={}&sign={}", contains(request.url.target, "?") ? "&" : "?", stamp,
                    net::percent_encoded(net::base64(net::hmac_sha256(channel.secret, stamp + "\n" + channel.secret))));
  }
  const auto linked = [&] {
    Message message = compose(notifications, language);
    message.links = channel.pages.links(notifications, language);
    return message;
  };
  // What does not fit a digest waits for the next. Only a single notification is ever cut.
  std::optional<std::string> body;
  while (!(body = body_of(channel, linked(), notifications, now)) && notifications.size() > 1) {
    notifications = notifications.first(notifications.size() * 4 / 5);
  }
  const Message whole = linked();
  for (size_t lines = whole.lines.size(); !body && lines > 0;) {
    lines -= 1 + lines / 20;
    body = body_of(channel, shortened(whole, lines, language), notifications, now);
  }
  request.body = std::move(body).value_or("{}");
  request.notifications = notifications.size();
  return request;
}

Outcome read_reply(const Channel& channel, const net::HttpResponse& reply) {
  const bool success = reply.status >= 200 && reply.status < 300;
  if (success &&
      (channel.service == Service::kWebhook || (channel.service == Service::kSlack && trim(reply.body) == "ok")))
    return {};
  Outcome outcome = by_status(reply);
  outcome.problem = fmt::format("status {}{}", reply.status, success ? " with an unexpected answer" : "");
  const bool one_word =
      reply.body.size() < 40 && reply.body.find_first_not_of("abcdefghijklmnopqrstuvwxyz_\n") == std::string::npos;
  if (one_word && !trim(reply.body).empty())
    outcome.problem += ", " + without_secrets(std::string(trim(reply.body)), channel);
  if (channel.service == Service::kWebhook || channel.service == Service::kSlack) return outcome;

  // The others put their errors behind a 200.
  const bool feishu = channel.service == Service::kFeishu;
  const Json json = parse_json(reply.body).value_or(Json());
  const Json code = json.is_object() ? json.value(feishu ? "code" : "errcode", Json()) : Json();
  if (!code.is_number_integer() || (code == 0 && !success) || reply.status == 429) return outcome;
  outcome = by_code(channel.service, code.get<int64_t>());
  outcome.problem = fmt::format("error {} {}", dump_json(code),
                                without_secrets(dump_json(json.value(feishu ? "msg" : "errmsg", Json(""))), channel));
  return outcome;
}

}  // namespace gpuwitness::alerting

namespace gpuwitness {
GPUWITNESS_JSON(alerting::Notification);
}
