#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "platform/net/url.h"

namespace gpuwitness::gateway {

struct Sample {
  std::map<std::string, std::string> labels;  // sanitized
  double value = 0;

  // Empty if it has none of them.
  std::string label(std::initializer_list<const char*> names) const;
};

// A sample's value that is a time in Unix seconds.
Time from_unix(double seconds);

// The answer to an instant query.
Result<std::vector<Sample>> read_vector(const net::HttpResponse& reply);

// One instant query. It blocks, and is thread-safe.
Result<std::vector<Sample>> ask(const net::Url& prometheus, const std::string& promql, Duration timeout);

// Instant queries for notifications, to the one address that the operator gave. Not thread-safe, but for up().
class Prometheus {
 public:
  explicit Prometheus(std::optional<net::Url> url) : url_(std::move(url)) {}

  // Empty on a failure. After one, no more are tried until start_round(), so that fifty notifications wait for one
  // timeout.
  std::vector<Sample> query(const std::string& promql);
  // A round also has only a few seconds in all, so that a slow Prometheus holds no notification back.
  void start_round();
  bool out_of_time() const { return out_of_time_; }
  bool failed() const { return failed_; }
  // By the latest query; nothing before the first.
  std::optional<bool> up() const { return state_ < 0 ? std::nullopt : std::optional(state_ > 0); }

 private:
  std::optional<net::Url> url_;
  bool failed_ = false;
  bool out_of_time_ = false;
  Duration round_ends_{};
  std::atomic<int> state_ = -1;
};

// Text as a PromQL string, and as part of a regular expression inside one.
std::string string_literal(std::string_view text);
std::string regex_literal(std::string_view text);

}  // namespace gpuwitness::gateway
