#pragma once

#include <functional>
#include <string>

#include "kube/options.h"
#include "os/http.h"

namespace gpuwitness::kube {

// Calls the API server as a service account. After a failure it backs off: until retry_at(), calls fail at once
// with the same error. A call blocks for up to ten seconds. Not thread-safe.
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

  Result<os::HttpResponse> call(const Request& request);
  // Gives `take` each page of a list. `path` ends in a query. A server without that API has no pages.
  Result<> list(const std::string& path, const std::function<Result<>(const std::string& body)>& take);

  // The uptime from which calls go out again.
  Duration retry_at() const { return retry_at_; }
  // For an answer that could not be used: it backs off as after a failure.
  tl::unexpected<Error> failure(std::string message, Duration at_least = 0ms);

 private:
  ApiOptions options_;
  Duration wait_{};
  Duration retry_at_{};
  std::string problem_;
};

}  // namespace gpuwitness::kube
