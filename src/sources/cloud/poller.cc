#include "sources/cloud/poller.h"

#include "base/text.h"
#include "platform/net/http_client.h"

namespace gpuwitness::cloud {
namespace {

constexpr Duration kTimeout = 10s;
constexpr const char* kSource = "notices";

Result<net::HttpResponse> send_to_service(const PollOptions& options, std::string method, std::string_view path,
                                          std::pair<std::string, std::string> header) {
  net::Outgoing request{
      .method = std::move(method), .url = options.service, .headers = {std::move(header)}, .may_use_proxy = false};
  std::string& target = request.url.target;
  if (target.ends_with('/')) target.pop_back();
  target += path;
  return net::send(request, kTimeout);
}

Result<std::string> body_of(const PollOptions& options, Result<net::HttpResponse> response) {
  if (!response) return propagate(response);
  if (response->status != 200)
    return fail("{} answered with status {}", options.service.address.text(), response->status);
  return std::move(response->body);
}

// Google has two more ways to say that nothing is scheduled.
Result<std::string> fetch_from_gcp(const PollOptions& options) {
  auto response = send_to_service(options, "GET", "/computeMetadata/v1/instance/upcoming-maintenance?alt=json",
                                  {"Metadata-Flavor", "Google"});
  const std::string_view text = response ? trim(response->body) : "";
  const bool says_none = response && response->status == 200 && (text == "NONE" || text == "\"NONE\"");
  const bool has_had_none =
      response && response->status == 503 && contains(text, "no notifications have been received yet");
  if (says_none || has_had_none) return "{}";
  return body_of(options, std::move(response));
}

// With a hop limit of 1, the answer with the token does not reach a pod. Without one, only IMDSv1 can answer.
Result<std::string> fetch_from_aws(const PollOptions& options) {
  constexpr std::string_view kEvents = "/latest/meta-data/events/maintenance/scheduled";
  const auto token = body_of(
      options, send_to_service(options, "PUT", "/latest/api/token", {"X-aws-ec2-metadata-token-ttl-seconds", "60"}));
  if (token)
    return body_of(options,
                   send_to_service(options, "GET", kEvents, {"X-aws-ec2-metadata-token", std::string(trim(*token))}));
  auto response = send_to_service(options, "GET", kEvents, {"Accept", "*/*"});
  if (!response || response->status != 401) return body_of(options, std::move(response));
  return fail(
      "IMDSv2 gave no token ({}). For a pod, raise the instance's metadata hop limit to 2, or set agent.hostNetwork",
      token.error().message);
}

// It only reads: on Azure, a POST would let the maintenance begin.
Result<std::string> fetch_notices(const PollOptions& options) {
  if (options.vendor == Vendor::kGcp) return fetch_from_gcp(options);
  if (options.vendor == Vendor::kAws) return fetch_from_aws(options);
  return body_of(options, send_to_service(options, "GET", "/metadata/scheduledevents?api-version=2020-07-01",
                                          {"Metadata", "true"}));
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
