// How a thread that talks to a scheduler or a cloud hears from the health thread, and tells it.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "model/fact_sink.h"
#include "model/report.h"
#include "platform/os/event.h"

namespace gpuwitness::outputs {

struct PublishedReport {
  std::shared_ptr<const Report> report;
  std::shared_ptr<const std::vector<Incident>> closed;  // oldest first
};

// The latest picture, from the health thread to one other, which waits on `fd()`.
class Subscription {
 public:
  void put(PublishedReport published) {
    const std::lock_guard lock(mutex_);
    std::swap(published_, published);
    news_.set();
  }
  PublishedReport take() {
    const std::lock_guard lock(mutex_);
    news_.consume();
    return published_;
  }
  int fd() const { return news_.fd(); }

 private:
  std::mutex mutex_;
  PublishedReport published_;
  os::Event news_;
};

}  // namespace gpuwitness::outputs
