#include "alerting/channel.h"

#include <algorithm>

#include "alerting/channels/chat_service.h"
#include "base/text.h"
#include "platform/os/files.h"

namespace gpuwitness::alerting {
namespace {

constexpr size_t kMaxNameBytes = 63;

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
    case Service::kPagerduty:
      return kPagerdutyService;
    case Service::kTeams:
      return kTeamsService;
    case Service::kWebhook:
      break;
  }
  return kWebhookService;
}

std::string services_with_secret() {
  std::vector<std::string> names = all_names<Service>();
  std::erase_if(
      names, [](const std::string& text) { return definition_of(*from_name<Service>(text)).secret == Secret::kNone; });
  return join(names, ", ");
}

Message compose_with_links(const Channel& channel, std::span<const Notification> notifications, Language language) {
  Message message = compose(notifications, language, channel.zone);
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

// Takes "#name=NAME" out of an address. It may stand before or after the secret, joined to it by "&".
Result<std::string> without_name(const std::string& address, Channel& channel) {
  const size_t fragment = address.find('#');
  const size_t start = std::min(address.find("#name="), address.find("&name=", fragment));
  if (start == std::string::npos) return address;
  const size_t end = std::min(address.find_first_of("#&", start + 1), address.size());
  const std::string name(after(address.substr(start, end - start), "="));
  if (name.empty() || name.size() > kMaxNameBytes || !net::is_host_name(name))
    return fail("#name= takes up to {} letters, digits, dots, dashes and underscores", kMaxNameBytes);
  channel.name = name;
  return address.substr(0, start) + (end == address.size() ? "" : address[start] + address.substr(end + 1));
}

Result<> read_fragment(Channel& channel) {
  const Secret wanted = definition_of(channel.service).secret;
  std::string_view fragment = channel.url.fragment;
  if (fragment.empty() && wanted == Secret::kRequired)
    return fail("add its integration key to the URL, as #secret=KEY or #secret-file=FILE");
  if (fragment.empty()) return {};
  const bool in_file = consume(fragment, "secret-file=");
  const bool is_secret = in_file || consume(fragment, "secret=");
  if (!is_secret || fragment.empty())
    return fail("the URL may end only in #secret=SECRET or #secret-file=FILE, and in #name=NAME");
  if (wanted == Secret::kNone) return fail("only these take a secret: {}", services_with_secret());
  const auto secret = in_file ? read_secret(std::string(fragment)) : std::string(fragment);
  return secret.map([&](const std::string& value) { channel.secret = value; });
}

Result<> read_address(std::string_view text, Channel& channel) {
  const auto take_name = [&](const std::string& address) { return without_name(address, channel); };
  auto address = take_name(std::string(text));
  if (address && address->starts_with('@')) {
    const std::string secret = address->substr(std::min(address->find("#secret"), address->size()));
    address = read_secret(address->substr(1, address->size() - secret.size() - 1))
                  .and_then(take_name)
                  .map([&](const std::string& url) { return url + secret; });
  }
  auto url = address.and_then(net::parse_url);
  if (!url) return propagate(url);
  channel.url = std::move(*url);
  return read_fragment(channel);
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
                  has_name ? suggestion(word, all_names<Service>(), "") : "");
    }
    const auto earlier = std::ranges::count(channels, *service, &Channel::service);
    Channel channel{*service, std::string(name(*service)) + (earlier > 0 ? fmt::format("-{}", earlier + 1) : "")};
    const auto read =
        read_address(trim(after(specification, "=")), channel).and_then([&] { return net::proxy_for(channel.url); });
    if (!read) return fail("notify {}: {}", channel.name, read.error().message);
    if (std::ranges::count(channels, channel.name, &Channel::name) > 0)
      return fail("notify: two channels are called {}; give each its own #name=", channel.name);
    channels.push_back(std::move(channel));
  }
  return channels;
}

Pace pace_of(Service service) { return definition_of(service).pace; }

bool tracks_alerts(Service service) { return definition_of(service).tracks_alerts; }

Request make_request(const Channel& channel, std::span<const Notification> notifications, Language language, Time now) {
  const ChatService& service = definition_of(channel.service);
  Request request{.url = channel.url};
  if (service.sign_url != nullptr && !channel.secret.empty()) service.sign_url(request.url, channel.secret, now);

  if (service.tracks_alerts) notifications = notifications.first(1);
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
