#pragma once

#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "base/time.h"
#include "platform/kube_api/options.h"
#include "platform/net/http.h"

namespace gpuwitness::kube_api {

// Calls the API server as a service account. A call blocks for up to ten seconds. Not thread-safe.
//
// After a failure it backs off: until retry_at(), calls fail at once with the same error. If the server refused one
// request, as for a missing right, that holds up only requests with the same method and path.
class ApiClient {
 public:
  explicit ApiClient(ApiOptions options) : options_(std::move(options)) {}

  struct Request {
    std::string method = "GET";
    std::string path;
    std::string body;
    std::string content_type = "application/json";
    bool only_metadata = false;
    std::vector<int> expected;  // statuses besides 2xx that are an answer, and no failure
  };

  // Gets JSON from the server. It may throw where that has another shape, which then counts as a failure.
  using JsonVisitor = std::function<void(const nlohmann::ordered_json&)>;

  Result<net::HttpResponse> call(const Request& request);
  // Parses the body of `response`, and hands it to `visit`.
  Result<> read(const net::HttpResponse& response, const JsonVisitor& visit);
  // Hands each item of a list to `visit`, with one call per page. `path` must end in a query, even an empty one.
  Result<> list(const std::string& path, const JsonVisitor& visit);

  // The uptime from which the call that failed last is sent again.
  Duration retry_at() const { return retry_at_; }
  // For an answer that the caller could not use. It backs off as after a failure.
  tl::unexpected<Error> unreadable(const std::string& why);

 private:
  struct Backoff {
    Duration delay{};
    Duration until{};  // an uptime
    std::string problem;
  };

  Result<> check_backoff(const std::string& request_key);
  Result<net::HttpResponse> send(const Request& request) const;
  tl::unexpected<Error> back_off(Backoff& backoff, std::string message, Duration at_least = 0ms);

  ApiOptions options_;
  Backoff server_backoff_;
  std::map<std::string, Backoff> request_backoffs_;  // by method and path
  Duration retry_at_{};
};

// The status and the server's own message, sanitized, with the next step where there is one.
std::string refusal_in(const net::HttpResponse& response);

}  // namespace gpuwitness::kube_api
