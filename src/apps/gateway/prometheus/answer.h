// What a query gives. Plain values: nothing here blocks.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/time.h"
#include "platform/net/http.h"

namespace gpuwitness::gateway {

using Labels = std::map<std::string, std::string>;

struct Sample {
  Labels labels;  // sanitized
  double value = 0;
  Time at{};  // of the query; for a range such as "up[1h]", of its newest point, which this sample is

  // The value of the first of these labels that it has; empty if it has none.
  std::string label(std::initializer_list<const char*> names) const;
  // The name of its metric, or the one that named_part() gave it.
  std::string metric() const;
  // The name of its node, in an agent's labels or in either spelling of dcgm-exporter's.
  std::string node() const;
};

// In rising order of trust.
enum class Coverage : uint8_t {
  kFailed,
  kPartial,   // the store says that some of its data was out of reach
  kComplete,  // so if there is no sample, there is no such series
};

struct Answer {
  Coverage coverage = Coverage::kComplete;
  std::vector<Sample> samples;
  std::string problem;  // in the server's own words where it gave any; empty if the answer is complete
  bool timed_out = false;

  static Answer failure(std::string why) { return {.coverage = Coverage::kFailed, .problem = std::move(why)}; }
  bool failed() const { return coverage == Coverage::kFailed; }
  // Makes it the answer to both queries.
  void add(Answer other);
};

// Parses the reply to an instant query.
Answer read_answer(const net::HttpResponse& reply);

// A sample's value that is a time in Unix seconds.
Time from_unix(double seconds);

}  // namespace gpuwitness::gateway
