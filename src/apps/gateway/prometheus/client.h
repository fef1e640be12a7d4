#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/gateway/prometheus/cluster.h"
#include "platform/net/url.h"

namespace gpuwitness::gateway {

// The one store that the operator named: Prometheus, or any other that has its API. Immutable and thread-safe.
struct Prometheus {
  net::Url url;
  // Each may be empty. They are read for every query, as they get renewed.
  std::string token_file;
  std::string headers_file;  // "Name: value" on each line
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
  ClusterLabels cluster_labels;

  // Whether the files can be used.
  Result<> check() const;

  // One instant query, about now unless `at` is given. It blocks for up to `timeout`.
  Answer ask(const std::string& promql, Duration timeout, std::optional<Time> at = {}) const;

  struct Query {
    std::string promql;
    std::optional<Time> at;
  };
  // A few at a time. The answers are in the same order, and after one has failed, so do those that are left.
  std::vector<Answer> ask_each(const std::vector<Query>& queries, Duration timeout) const;
  // Their answers as one.
  Answer ask_all(const std::vector<Query>& queries, Duration timeout) const;
};

// The text of a file of headers. An error never repeats a value.
Result<std::vector<std::pair<std::string, std::string>>> parse_headers(std::string_view text);

}  // namespace gpuwitness::gateway
