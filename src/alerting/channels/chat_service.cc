#include "alerting/channels/chat_service.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::alerting {
namespace {

constexpr size_t kMaxLineBytes = 700;
constexpr size_t kMinSecretBytes = 6;  // a shorter part of an address is a word such as "hook"

// In UTF-8. The full-width forms lie at a fixed distance from printable ASCII.
std::string full_width(char ascii) {
  const int code_point = ascii + 0xfee0;
  return {'\xef', static_cast<char>(0x80 | (code_point >> 6 & 0x3f)), static_cast<char>(0x80 | (code_point & 0x3f))};
}

Outcome classify_status(const net::HttpResponse& reply) {
  using enum Outcome::Result;
  if (reply.status == 429) {
    const int seconds = std::clamp(parse_integer<int>(reply.retry_after).value_or(5), 1, 3600);
    return {.result = kRateLimited, .wait = std::chrono::seconds(seconds)};
  }
  // Any proxy can answer 400, and that must not empty the outbox. So it blames the content only with the words of
  // Slack's protocol.
  const bool blames_content =
      reply.status == 400 && (reply.body.starts_with("invalid_") || reply.body.starts_with("no_text"));
  if (blames_content || reply.status == 413) return {kContentRefused};
  const bool is_permanent = reply.status >= 300 && reply.status < 500 && reply.status != 408;
  return {is_permanent ? kMisconfigured : kTryAgain};
}

// Such as "channel_not_found". A longer body may be a proxy's page, and is not worth showing.
bool is_error_word(std::string_view body) {
  return body.size() < 40 && !trim(body).empty() &&
         body.find_first_not_of("abcdefghijklmnopqrstuvwxyz_\n") == std::string_view::npos;
}

}  // namespace

std::string escape_markup(std::string_view text, std::string_view unsafe) {
  std::string escaped;
  for (const char c : sanitize(text, kMaxLineBytes)) {
    // One underscore is part of many names, and at worst makes italics. Two make bold.
    const bool is_single_underscore = c == '_' && !escaped.ends_with('_');
    if (contains(unsafe, {&c, 1}) && !is_single_underscore) {
      escaped += full_width(c);
    } else {
      escaped += c;
    }
  }
  return escaped;
}

std::string format_lines(const Message& message, std::string_view unsafe, std::string_view bullet) {
  std::vector<std::string> lines;
  lines.reserve(message.lines.size());
  for (const std::string& line : message.lines) lines.push_back(std::string(bullet) + escape_markup(line, unsafe));
  return join(lines, "\n");
}

std::string format_links(const Message& message, std::string_view prefix, std::string_view pattern) {
  std::vector<std::string> links;
  links.reserve(message.links.size());
  for (const Link& link : message.links) links.push_back(fmt::format(fmt::runtime(pattern), link.label, link.url));
  return links.empty() ? "" : std::string(prefix) + join(links, " · ");
}

std::optional<std::string> dump_if_fits(const Json& body, size_t max_bytes) {
  std::string text = dump_json(body);
  if (text.size() > max_bytes) return std::nullopt;
  return text;
}

std::string without_secrets(std::string text, const Channel& channel) {
  std::string secrets = fmt::format("{}/{}/{}", channel.url.target, channel.url.credentials, channel.secret);
  std::ranges::replace_if(secrets, [](char c) { return contains("?&=:", {&c, 1}); }, '/');
  for (const std::string_view secret : split(secrets, "/")) {
    if (secret.size() >= kMinSecretBytes) text = replace_all(text, secret, "***");
  }
  return sanitize(text, 200);
}

Outcome read_failure(const Channel& channel, const net::HttpResponse& reply) {
  Outcome outcome = classify_status(reply);
  outcome.problem = fmt::format("status {}{}", reply.status, is_success(reply) ? " with an unexpected answer" : "");
  if (is_error_word(reply.body)) outcome.problem += ", " + without_secrets(std::string(trim(reply.body)), channel);
  return outcome;
}

Outcome read_coded_reply(const Channel& channel, const net::HttpResponse& reply, const ErrorCodes& codes) {
  if (reply.status == 429) return read_failure(channel, reply);
  const Json body = parse_json(reply.body).value_or(Json());
  const Json code = body.is_object() ? body.value(codes.code_key, Json()) : Json();
  if (!code.is_number_integer()) return read_failure(channel, reply);
  if (code == 0) return is_success(reply) ? Outcome{} : read_failure(channel, reply);
  const std::string explanation = dump_json(body.value(codes.message_key, Json("")));
  Outcome outcome = codes.classify(code.get<int64_t>(), lower(explanation));
  outcome.problem = fmt::format("error {} {}", dump_json(code), without_secrets(explanation, channel));
  return outcome;
}

}  // namespace gpuwitness::alerting
