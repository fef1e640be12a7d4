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

  // The value of the first of these labels that it has; empty if it has none.
  std::string label(std::initializer_list<const char*> names) const;
};

// A sample's value that is a time in Unix seconds.
Time from_unix(double seconds);

// Parses the answer to an instant query.
Result<std::vector<Sample>> read_vector(const net::HttpResponse& reply);

// One instant query. It blocks, and is thread-safe.
Result<std::vector<Sample>> ask(const net::Url& prometheus, const std::string& promql, Duration timeout);

// Instant queries for notifications, to the one address that the operator gave. A query blocks for up to 3 s.
//
// Queries come in rounds. After one has failed, or after 8 s in all, the rest of the round fail at once. So fifty
// notifications wait for one timeout, and a slow Prometheus holds none back.
//
// Not thread-safe, except for is_up().
class Prometheus {
 public:
  explicit Prometheus(std::optional<net::Url> url) : url_(std::move(url)) {}

  void start_round();
  // An empty list means that no series matches.
  Result<std::vector<Sample>> query(const std::string& promql);
  // For what only adds detail to a notification: a failure gives an empty list too. Never conclude from it that a
  // fault is absent.
  std::vector<Sample> query_details(const std::string& promql);

  // Whether a query of this round has failed, for any reason.
  bool failed() const { return round_ != Round::kWorking; }
  // Whether the reason is that the round's time was used up, and not that Prometheus is down.
  bool out_of_time() const { return round_ == Round::kOutOfTime; }
  // Whether the latest query that was sent got an answer; nothing before the first.
  std::optional<bool> is_up() const;

 private:
  enum class Round : uint8_t { kWorking, kFailed, kOutOfTime };
  enum class Status : uint8_t { kNotAsked, kUp, kDown };

  void record_status(const Result<std::vector<Sample>>& answer);

  std::optional<net::Url> url_;
  Round round_ = Round::kWorking;
  Duration round_ends_{};
  std::atomic<Status> status_ = Status::kNotAsked;
};

// Text as a PromQL string, and as part of a regular expression inside one.
std::string string_literal(std::string_view text);
std::string regex_literal(std::string_view text);

}  // namespace gpuwitness::gateway
