#include "alerting/channel.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/files.h"

namespace gpuwitness::alerting {
namespace {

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
  if (channel.service != Service::kFeishu && channel.service != Service::kDingtalk)
    return fail("only feishu and dingtalk take a secret");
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

// A minute holds at most twice `free_per_minute`, which stays below each service's limit.
Pace pace_of(Service service) {
  switch (service) {
    case Service::kFeishu:
      return {250ms, 20};  // 5 a second, 100 a minute
    case Service::kSlack:
      return {1100ms, 20};  // 1 a second
    case Service::kDingtalk:
    case Service::kWecom:
      return {0ms, 9};  // 20 a minute
    case Service::kWebhook:
      break;
  }
  return {0ms, 120};
}

}  // namespace gpuwitness::alerting
