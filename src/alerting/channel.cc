#include "alerting/channel.h"

#include <algorithm>

#include "alerting/channels/chat_service.h"
#include "base/text.h"
#include "platform/os/files.h"

namespace gpuwitness::alerting {
namespace {

const ChatService& definition_of(Service service) {
  switch (service) {
    case Service::kFeishu:
      return kFeishuService;
    case Service::kDingtalk:
      return kDingtalkService;
    case Service::kWecom:
      return kWecomService;
    case Service::kSlack:
      return kSlackService;
    case Service::kWebhook:
      break;
  }
  return kWebhookService;
}

// "feishu and dingtalk".
std::string services_with_secret() {
  std::vector<std::string> names = all_names<Service>();
  std::erase_if(names, [](const std::string& text) { return !definition_of(*from_name<Service>(text)).takes_secret; });
  return join(names, " and ");
}

Message compose_with_links(const Channel& channel, std::span<const Notification> notifications, Language language) {
  Message message = compose(notifications, language);
  message.links = channel.pages.links(notifications, language);
  return message;
}

Result<std::string> read_secret(const std::string& path) {
  // Someone who confuses the forms may have put a secret in the path's place, so it is not repeated.
  const auto text = os::read_secret(path, 1 << 20);
  if (!text) return fail("its file cannot be read{}", text.error().message.substr(text.error().message.rfind(':')));
  if (trim(*text).empty()) return fail("its file is empty");
  if (contains(trim(*text), "\n")) return fail("its file must hold a single line");
  return std::string(trim(*text));
}

Result<> read_address(std::string_view text, Channel& channel) {
  const auto address = consume(text, "@") ? read_secret(std::string(text)) : std::string(text);
  auto url = address.and_then(net::parse_url);
  if (!url) return propagate(url);
  channel.url = std::move(*url);
  std::string_view fragment = channel.url.fragment;
  if (fragment.empty()) return {};
  const bool in_file = consume(fragment, "secret-file=");
  if ((!in_file && !consume(fragment, "secret=")) || fragment.empty()) {
    return fail("the URL may end only in #secret=SECRET or #secret-file=FILE");
  }
  if (!definition_of(channel.service).takes_secret) return fail("only {} take a secret", services_with_secret());
  const auto secret = in_file ? read_secret(std::string(fragment)) : std::string(fragment);
  return secret.map([&](const std::string& value) { channel.secret = value; });
}

}  // namespace

Result<std::vector<Channel>> parse_channels(const std::vector<std::string>& specifications) {
  std::vector<Channel> channels;
  for (const std::string& specification : specifications) {
    const std::string word = lower(trim(before(specification, "=")));
    const auto service = word == "lark" ? Service::kFeishu : from_name<Service>(word);
    if (!service || !contains(specification, "=")) {
      const bool has_name = contains(specification, "=") && !contains(word, "/");
      return fail("notify takes CHANNEL=URL or CHANNEL=@FILE, with one of {}{}", join(all_names<Service>(), ", "),
                  has_name ? "; did you mean '" + nearest(word, all_names<Service>()) + "'?" : "");
    }
    const auto earlier = std::ranges::count(channels, *service, &Channel::service);
    Channel channel{*service, std::string(name(*service)) + (earlier > 0 ? fmt::format("-{}", earlier + 1) : "")};
    const auto read =
        read_address(trim(after(specification, "=")), channel).and_then([&] { return net::proxy_for(channel.url); });
    if (!read) return fail("notify {}: {}", channel.name, read.error().message);
    channels.push_back(std::move(channel));
  }
  return channels;
}

Pace pace_of(Service service) { return definition_of(service).pace; }

Request make_request(const Channel& channel, std::span<const Notification> notifications, Language language, Time now) {
  const ChatService& service = definition_of(channel.service);
  Request request{.url = channel.url};
  if (service.sign_url != nullptr && !channel.secret.empty()) service.sign_url(request.url, channel.secret, now);

  // What does not fit a digest waits for the next.
  Message message = compose_with_links(channel, notifications, language);
  std::optional<std::string> body = service.make_body({message, notifications, channel.secret, now});
  while (!body && notifications.size() > 1) {
    notifications = notifications.first(notifications.size() * 4 / 5);
    message = compose_with_links(channel, notifications, language);
    body = service.make_body({message, notifications, channel.secret, now});
  }
  // A single notification that is too large loses its last lines.
  for (size_t lines = message.lines.size(); !body && lines > 0;) {
    lines -= 1 + lines / 20;
    body = service.make_body({shortened(message, lines, language), notifications, channel.secret, now});
  }
  request.body = std::move(body).value_or("{}");
  request.notifications = notifications.size();
  return request;
}

Outcome read_reply(const Channel& channel, const net::HttpResponse& reply) {
  return definition_of(channel.service).read_reply(channel, reply);
}

}  // namespace gpuwitness::alerting
