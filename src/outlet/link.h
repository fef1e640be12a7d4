// How a thread that talks to a scheduler or a cloud hears from the health thread, and tells it.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "core/facts.h"
#include "core/report.h"
#include "os/signal.h"

namespace gpuwitness::outlet {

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

struct Picture {
  std::shared_ptr<const Report> report;
  std::shared_ptr<const std::vector<Incident>> closed;  // oldest first
};

// The latest picture, from the health thread to one other, which waits on `fd()`.
class Latest {
 public:
  void put(Picture picture) {
    const std::lock_guard lock(mutex_);
    std::swap(picture_, picture);
    news_.raise();
  }
  Picture take() {
    const std::lock_guard lock(mutex_);
    news_.take();
    return picture_;
  }
  int fd() const { return news_.fd(); }

 private:
  std::mutex mutex_;
  Picture picture_;
  os::Signal news_;
};

}  // namespace gpuwitness::outlet
