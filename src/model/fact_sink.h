// How a source's thread reaches the health thread.
#pragma once

#include <functional>
#include <utility>

#include "model/facts.h"

namespace gpuwitness {

// Hands a fact to health. It may wait for room.
using Tell = std::function<void(Fact)>;

// Tells health whenever a connection's problem changes. Not thread-safe.
class Link {
 public:
  Link(std::string name, Tell tell) : name_(std::move(name)), tell_(std::move(tell)) {}

  // Empty: it works.
  void set(const std::string& problem) {
    if (std::exchange(problem_, problem) != problem) tell_(LinkStatus{name_, problem});
  }

 private:
  std::string name_;
  Tell tell_;
  std::optional<std::string> problem_;
};

}  // namespace gpuwitness
