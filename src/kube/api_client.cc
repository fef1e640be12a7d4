#include "kube/api_client.h"

#include <algorithm>

#include "core/json_codec.h"
#include "core/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/http_client.h"
#include "os/unpack.h"

namespace gpuwitness::kube {
namespace {

constexpr Duration kTimeout = 10s;
constexpr Duration kFirstWait = 1s;
constexpr Duration kLongestWait = 1min;
constexpr int kMostPages = 1000;

struct Refusal {
  std::string message;
};

template <class F>
void fields(Refusal& v, F& f) {
  f("message", v.message);
}

}  // namespace

std::string refusal_in(const os::HttpResponse& response) {
  const std::string words = from_json_text<Refusal>(response.body).value_or(Refusal()).message;
  const std::string_view next = response.status == 403   ? "; grant it that right"
                                : response.status == 401 ? "; check the service account's token"
                                                         : "";
  return fmt::format("the API server answered {}{}{}{}", response.status, words.empty() ? "" : ": ",
                     printable(words, 300), next);
}

tl::unexpected<Error> ApiClient::failure(std::string message, Duration at_least) {
  wait_ = std::clamp(2 * wait_, kFirstWait, kLongestWait);
  retry_at_ = os::now().uptime + std::max(wait_, at_least);
  problem_ = std::move(message);
  return fail("{}", problem_);
}

Result<os::HttpResponse> ApiClient::call(const Request& request) {
  if (os::now().uptime < retry_at_) return fail("{}", problem_);
  // Read at every call, since the kubelet replaces it.
  const auto token = os::read_text_file(os::join_path(options_.credentials, "token"), 1 << 16);
  if (!token) return failure(token.error().message + "; mount a service account's token, or give --kube-credentials");
  os::Outgoing outgoing{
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
  auto response = os::send(outgoing, kTimeout);
  if (!response) return failure("the API server: " + response.error().message);
  if (response->status / 100 != 2 && std::ranges::count(request.expected, response->status) == 0) {
    const int asked = std::clamp(parse_integer<int>(response->retry_after).value_or(0), 0, 600);
    return failure(refusal_in(*response), std::chrono::seconds(asked));
  }
  // It wears off slowly, so that a call which works does not let one that fails be repeated at full speed.
  wait_ = wait_ * 3 / 4;
  return response;
}

Result<> ApiClient::read(const os::HttpResponse& response, const Take& take) {
  const auto json = parse_json(response.body);
  try {
    if (json) take(*json);
  } catch (const Json::exception& error) {
    return failure("the API server's answer cannot be read: " + printable(error.what(), 200));
  }
  return json ? Result<>() : failure("the API server's answer cannot be read: " + json.error().message);
}

Result<> ApiClient::list(const std::string& path, const Take& take) {
  std::string next;
  for (int page = 0; page < kMostPages; ++page) {
    const auto response =
        call({.path = fmt::format("{}&limit=50{}{}", path, next.empty() ? "" : "&continue=", os::percent_encoded(next)),
              .expected = {404}});
    if (!response) return pass_on(response);
    if (response->status == 404) return {};
    auto taken = read(*response, [&](const Json& json) {
      for (const Json& item : json.at("items")) take(item);
      next = json.value("/metadata/continue"_json_pointer, std::string());
    });
    if (!taken) return taken;
    if (next.empty()) return {};
  }
  return failure("the API server's list has no end");
}

}  // namespace gpuwitness::kube
