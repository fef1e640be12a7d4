#pragma once

#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "base/time.h"
#include "platform/kube_api/options.h"
#include "platform/net/http.h"

namespace gpuwitness::kube_api {

// Calls the API server as a service account. After a failure it backs off: until retry_at(), calls fail at once
// with the same error. A request that the server refuses holds up only its like. A call blocks for up to ten seconds.
// Not thread-safe.
class ApiClient {
 public:
  explicit ApiClient(ApiOptions options) : options_(std::move(options)) {}

  struct Request {
    std::string method = "GET";
    std::string path;
    std::string body;
    std::string content_type = "application/json";
    bool only_metadata = false;
    // Statuses besides 2xx that are an answer, and no failure.
    std::vector<int> expected;
  };

  Result<net::HttpResponse> call(const Request& request);
  // Both hand JSON to `take`, which may throw where that has another shape.
  using Take = std::function<void(const nlohmann::ordered_json&)>;
  Result<> read(const net::HttpResponse& response, const Take& take);
  // Each item of a list, page by page. `path` ends in a query. With `optional`, a server without that API has none.
  Result<> list(const std::string& path, const Take& take, bool optional = false);

  // The uptime from which the call that failed last goes out again.
  Duration retry_at() const { return retry_at_; }
  // For an answer that could not be used: it backs off as after a failure.
  tl::unexpected<Error> unreadable(const std::string& why);

 private:
  struct Backoff {
    Duration wait{};
    Duration until{};
    std::string problem;
  };

  tl::unexpected<Error> back_off(Backoff& backoff, std::string message, Duration at_least = 0ms);

  ApiOptions options_;
  Backoff server_;
  std::map<std::string, Backoff> refused_;  // by method and path
  Duration retry_at_{};
};

// The server's own words for a refusal.
std::string refusal_in(const net::HttpResponse& response);

}  // namespace gpuwitness::kube_api
