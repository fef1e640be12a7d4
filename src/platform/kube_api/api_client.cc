#include "platform/kube_api/api_client.h"

#include <algorithm>

#include "base/json_text.h"
#include "base/text.h"
#include "platform/net/http_client.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"

namespace gpuwitness::kube_api {
namespace {

constexpr Duration kTimeout = 10s;
constexpr Duration kFirstWait = 1s;
constexpr Duration kMaxWait = 1min;
constexpr int kMaxPages = 1000;

struct Refusal {
  std::string message;
};

template <class F>
void fields(Refusal& v, F& f) {
  f("message", v.message);
}

}  // namespace

std::string refusal_in(const net::HttpResponse& response) {
  const std::string words = from_json_text<Refusal>(response.body).value_or(Refusal()).message;
  const std::string_view next = response.status == 403   ? "; grant it that right"
                                : response.status == 401 ? "; check the service account's token"
                                                         : "";
  return fmt::format("the API server answered {}{}{}{}", response.status, words.empty() ? "" : ": ",
                     sanitize(words, 300), next);
}

tl::unexpected<Error> ApiClient::back_off(Backoff& backoff, std::string message, Duration at_least) {
  backoff.wait = std::clamp(2 * backoff.wait, kFirstWait, kMaxWait);
  retry_at_ = backoff.until = os::now().uptime + std::max(backoff.wait, at_least);
  backoff.problem = std::move(message);
  return fail("{}", backoff.problem);
}

tl::unexpected<Error> ApiClient::unreadable(const std::string& why) {
  return back_off(server_, "the API server's answer cannot be read: " + why);
}

Result<net::HttpResponse> ApiClient::call(const Request& request) {
  const Duration now = os::now().uptime;
  const std::string key = request.method + request.path;
  std::erase_if(refused_, [&](const auto& entry) { return now - entry.second.until > kMaxWait; });
  const Backoff& last = now >= server_.until && refused_.contains(key) ? refused_[key] : server_;
  if (now < last.until) {
    retry_at_ = last.until;
    return fail("{}", last.problem);
  }
  // Read at every call, since the kubelet replaces it.
  const auto token = os::read_secret(os::join_path(options_.credentials, "token"), 1 << 16);
  if (!token)
    return back_off(server_, token.error().message + "; mount a service account's token, or give --kube-credentials");
  net::Outgoing outgoing{
      .method = request.method,
      .url = options_.server,
      .headers = {{"Authorization", fmt::format("Bearer {}", trim(*token))},
                  {"Content-Type", request.content_type},
                  {"Accept", request.only_metadata
                                 ? "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
                                 : "application/json"}},
      .body = request.body,
      .authorities = os::join_path(options_.credentials, "ca.crt"),
      .may_use_proxy = false};
  std::string& target = outgoing.url.target;
  target = (target.ends_with('/') ? target.substr(0, target.size() - 1) : target) + request.path;
  auto response = net::send(outgoing, kTimeout);
  if (!response) return back_off(server_, "the API server: " + response.error().message);
  if (response->status / 100 != 2 && std::ranges::count(request.expected, response->status) == 0) {
    const int asked = std::clamp(parse_integer<int>(response->retry_after).value_or(0), 0, 600);
    const bool of_request = response->status / 100 == 4 && response->status != 401 && response->status != 429;
    return back_off(of_request ? refused_[key] : server_, refusal_in(*response), std::chrono::seconds(asked));
  }
  // It wears off slowly, so that a call which works does not let one that fails be repeated at full speed.
  server_.wait = server_.wait * 3 / 4;
  return response;
}

Result<> ApiClient::read(const net::HttpResponse& response, const Take& take) {
  const auto json = parse_json(response.body);
  try {
    if (json) take(*json);
  } catch (const Json::exception& error) {
    return unreadable(to_string(error));
  }
  return json ? Result<>() : unreadable(json.error().message);
}

Result<> ApiClient::list(const std::string& path, const Take& take, bool optional) {
  std::string next;
  for (int page = 0; page < kMaxPages; ++page) {
    const auto response = call(
        {.path = fmt::format("{}&limit=50{}{}", path, next.empty() ? "" : "&continue=", net::percent_encoded(next)),
         .expected = optional && page == 0 ? std::vector{404} : std::vector<int>()});
    if (!response) return propagate(response);
    if (response->status == 404) return {};
    auto taken = read(*response, [&](const Json& json) {
      for (const Json& item : json.at("items")) take(item);
      next = json.value("/metadata/continue"_json_pointer, std::string());
    });
    if (!taken) return taken;
    if (next.empty()) return {};
  }
  return back_off(server_, "the API server's list has no end");
}

}  // namespace gpuwitness::kube_api
