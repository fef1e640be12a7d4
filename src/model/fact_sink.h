// How a source's thread reaches the health thread.
#pragma once

#include <functional>
#include <utility>

#include "model/facts.h"

namespace gpuwitness {

// Hands a fact to health. It may wait for room.
using FactSink = std::function<void(Fact)>;

// Tells health whenever a connection's problem changes. Not thread-safe.
class SourceStatusReporter {
 public:
  SourceStatusReporter(std::string name, FactSink send_fact)
      : name_(std::move(name)), send_fact_(std::move(send_fact)) {}

  // Empty: it works.
  void set(const std::string& problem) {
    if (std::exchange(problem_, problem) != problem) send_fact_(SourceStatus{name_, problem});
  }

 private:
  std::string name_;
  FactSink send_fact_;
  std::optional<std::string> problem_;
};

}  // namespace gpuwitness
