#include "sources/cloud/poller.h"

#include "base/text.h"
#include "platform/net/http_client.h"

namespace gpuwitness::cloud {
namespace {

constexpr Duration kTimeout = 10s;
constexpr const char* kSource = "notices";

Result<std::string> fetch(const PollOptions& options, std::string method, std::string_view path,
                          std::pair<std::string, std::string> header) {
  net::Outgoing request{
      .method = std::move(method), .url = options.service, .headers = {std::move(header)}, .may_use_proxy = false};
  std::string& target = request.url.target;
  if (target.ends_with('/')) target.pop_back();
  target += path;
  auto response = net::send(request, kTimeout);
  if (!response) return propagate(response);
  if (response->status != 200)
    return fail("{} answered with status {}", options.service.address.text(), response->status);
  return std::move(response->body);
}

// It only reads: on Azure, a POST would let the maintenance begin.
Result<std::string> fetch_notices(const PollOptions& options) {
  if (options.vendor == Vendor::kGcp)
    return fetch(options, "GET", "/computeMetadata/v1/instance/upcoming-maintenance?alt=json",
                 {"Metadata-Flavor", "Google"});
  if (options.vendor == Vendor::kAzure)
    return fetch(options, "GET", "/metadata/scheduledevents?api-version=2020-07-01", {"Metadata", "true"});
  return fetch(options, "PUT", "/latest/api/token", {"X-aws-ec2-metadata-token-ttl-seconds", "60"})
      .and_then([&](const std::string& token) {
        return fetch(options, "GET", "/latest/meta-data/events/maintenance/scheduled",
                     {"X-aws-ec2-metadata-token", std::string(trim(token))});
      });
}

Fact poll_once(const PollOptions& options) {
  auto notices = fetch_notices(options).and_then(
      [&](const std::string& body) { return read_notices(options.vendor, body, options.instance); });
  if (!notices) return SourceStatus{kSource, notices.error().message};
  notices->source = kSource;
  return std::move(*notices);
}

bool can_be_polled(Vendor vendor) {
  return vendor == Vendor::kAws || vendor == Vendor::kGcp || vendor == Vendor::kAzure;
}

}  // namespace

Result<PollOptions> parse_poll(std::string_view text, std::string instance) {
  const auto vendor = from_name<Vendor>(lower(trim(before(text, "="))));
  if (!vendor || !can_be_polled(*vendor) || !contains(text, "="))
    return fail("notice-poll takes aws=URL, gcp=URL or azure=URL, with the address of the metadata service");
  auto url = net::parse_url(trim(after(text, "=")));
  if (!url) return fail("notice-poll: {}", url.error().message);
  if (vendor == Vendor::kAzure && instance.empty())
    return fail("Azure also lists its neighbours' events; name this VM with --instance");
  return PollOptions{*vendor, std::move(*url), std::move(instance)};
}

Poller::Poller(PollOptions options, Duration every, const FactSink& send_fact) {
  worker_.start([this, options = std::move(options), every, send_fact] {
    do {
      send_fact(poll_once(options));
    } while (worker_.wait(every));
  });
}

}  // namespace gpuwitness::cloud
