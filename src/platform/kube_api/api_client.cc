#include "platform/kube_api/api_client.h"

#include <algorithm>

#include "base/json_text.h"
#include "base/text.h"
#include "platform/net/http_client.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"
#include "platform/os/log.h"

namespace gpuwitness::kube_api {
namespace {

constexpr Duration kTimeout = 10s;
constexpr Duration kFirstDelay = 1s;
constexpr Duration kMaxDelay = 1min;
constexpr int kMaxRetryAfterSeconds = 600;
constexpr int kMaxPages = 1000;

struct Refusal {
  std::string message;
};

template <class F>
void fields(Refusal& v, F& f) {
  f("message", v.message);
}

std::string_view next_step_for(int status) {
  if (status == 401) return "; check the service account's token";
  return status == 403 ? "; grant it that right" : "";
}

// A bad token (401) and a rate limit (429) apply to every request. A 500 can come from a webhook for one object.
bool concerns_only_this_request(int status) {
  return (status / 100 == 4 && status != 401 && status != 429) || status == 500;
}

}  // namespace

std::string refusal_in(const net::HttpResponse& response) {
  const std::string message = from_json_text<Refusal>(response.body).value_or(Refusal()).message;
  return fmt::format("the API server answered {}{}{}{}", response.status, message.empty() ? "" : ": ",
                     sanitize(message, 300), next_step_for(response.status));
}

tl::unexpected<Error> ApiClient::back_off(Backoff& backoff, std::string message, Duration at_least) {
  backoff.delay = std::clamp(2 * backoff.delay, kFirstDelay, kMaxDelay);
  retry_at_ = backoff.until = os::now().uptime + std::max(backoff.delay, at_least);
  backoff.problem = std::move(message);
  return fail("{}", backoff.problem);
}

tl::unexpected<Error> ApiClient::unreadable(const std::string& why) {
  return back_off(server_backoff_, "the API server's answer cannot be read: " + why);
}

// Fails with the earlier error while the server, or this request, is being backed off from.
Result<> ApiClient::check_backoff(const std::string& request_key) {
  const Duration now = os::now().uptime;
  std::erase_if(request_backoffs_, [&](const auto& entry) { return now - entry.second.until > kMaxDelay; });
  const bool server_is_usable = now >= server_backoff_.until;
  const Backoff& backoff =
      server_is_usable && request_backoffs_.contains(request_key) ? request_backoffs_[request_key] : server_backoff_;
  if (now >= backoff.until) return {};
  retry_at_ = backoff.until;
  return fail("{}", backoff.problem);
}

Result<net::HttpResponse> ApiClient::send(const Request& request) const {
  // The token is read for every call, since the kubelet replaces it.
  const auto token = os::read_secret(os::join_path(options_.credentials, "token"), 1 << 16);
  if (!token) return fail("{}; mount a service account's token, or give --kube-credentials", token.error().message);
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
  if (!response) return fail("the API server: {}", response.error().message);
  return response;
}

Result<net::HttpResponse> ApiClient::call(const Request& request) {
  const std::string request_key = request.method + request.path;
  if (const auto allowed = check_backoff(request_key); !allowed) return propagate(allowed);
  auto response = send(request);
  os::log_debug("API server: {} {}: {}", request.method, sanitize(request.path),
                response ? std::to_string(response->status) : response.error().message);
  if (!response) return back_off(server_backoff_, response.error().message);
  const bool is_answer = response->status / 100 == 2 || std::ranges::count(request.expected, response->status) > 0;
  if (!is_answer) {
    const std::chrono::seconds retry_after(
        std::clamp(parse_integer<int>(response->retry_after).value_or(0), 0, kMaxRetryAfterSeconds));
    Backoff& backoff = concerns_only_this_request(response->status) ? request_backoffs_[request_key] : server_backoff_;
    return back_off(backoff, refusal_in(*response), retry_after);
  }
  // The delay shrinks slowly, so that a call which works does not let one that fails be repeated at full speed.
  server_backoff_.delay = server_backoff_.delay * 3 / 4;
  return response;
}

Result<> ApiClient::read(const net::HttpResponse& response, const JsonVisitor& visit) {
  const auto json = parse_json(response.body);
  if (!json) return unreadable(json.error().message);
  try {
    visit(*json);
  } catch (const Json::exception& error) {
    return unreadable(to_string(error));
  }
  return {};
}

Result<> ApiClient::list(const std::string& path, const JsonVisitor& visit) {
  std::string continue_token;
  for (int page = 0; page < kMaxPages; ++page) {
    Request request{.path = path + "&limit=50"};
    if (!continue_token.empty()) request.path += "&continue=" + net::percent_encoded(continue_token);
    const auto response = call(request);
    if (!response) return propagate(response);
    const auto visited = read(*response, [&](const Json& json) {
      for (const Json& item : json.at("items")) visit(item);
      continue_token = json.value("/metadata/continue"_json_pointer, std::string());
    });
    if (!visited) return propagate(visited);
    if (continue_token.empty()) return {};
  }
  return back_off(server_backoff_, "the API server's list has no end");
}

}  // namespace gpuwitness::kube_api
