// A channel is one address at a chat service. This makes its requests and reads its replies, whatever the service; each
// service has a file in channels/. Nothing here blocks, except that parse_channels() may read files.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "alerting/links.h"
#include "alerting/message.h"
#include "platform/net/http.h"
#include "platform/net/url.h"

namespace gpuwitness::alerting {

enum class Service : uint8_t { kFeishu, kDingtalk, kWecom, kSlack, kWebhook, kPagerduty, kTeams };
constexpr auto names_of(Service) {
  return name_list("feishu", "dingtalk", "wecom", "slack", "webhook", "pagerduty", "teams");
}

struct Channel {
  Service service = Service::kWebhook;
  std::string name;  // from #name=, or the service's, numbered from the second on; the only part that may be shown
  net::Url url;
  std::string secret;
  Pages pages;
  TimeZone zone;
};

// Each is SERVICE=URL or SERVICE=@FILE, and may end in #name=NAME. An error repeats neither URL nor secret.
Result<std::vector<Channel>> parse_channels(const std::vector<std::string>& specifications);

// No two messages are closer than `gap`. After `free_per_minute`, the rest wait and are gathered into digests.
// A minute thus holds at most twice `free_per_minute`, which must stay below the service's limit.
struct Pace {
  Duration gap;
  size_t free_per_minute;
};
Pace pace_of(Service service);
// Whether the service keeps an incident of its own for each alert. Its notifications are never merged or digested.
bool tracks_alerts(Service service);

struct Request {
  net::Url url;
  std::string body;
  size_t notifications = 0;  // how many of those given it holds, counted from the first
};
// A request with as many of `notifications` as fit one message, and at least one. It is signed for `now`, so make it
// anew for each attempt.
Request make_request(const Channel& channel, std::span<const Notification> notifications, Language language, Time now);

struct Outcome {
  enum class Result : uint8_t {
    kDelivered,
    kTryAgain,
    kRateLimited,     // for `wait`
    kMisconfigured,   // the address, secret or bot is wrong; no other notification would fare better
    kContentRefused,  // this notification is at fault
  };
  Result result = Result::kDelivered;
  std::string problem;  // empty if it was delivered; free of secrets
  Duration wait{};
};
Outcome read_reply(const Channel& channel, const net::HttpResponse& reply);

}  // namespace gpuwitness::alerting
