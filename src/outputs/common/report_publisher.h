// The one way from the health thread to the outputs.
//
// The health thread publishes an immutable View, and an output reads the latest one. Nothing is queued: an output that
// is slow skips views, and never holds up health or another output. No call here blocks.
#pragma once

#include <mutex>
#include <vector>

#include "outputs/common/view.h"
#include "platform/os/event.h"

namespace gpuwitness::outputs {

class Subscription;

// Thread-safe. The first view must be published before any output starts.
class ReportPublisher {
 public:
  // Replaces the latest view, and wakes the subscribers.
  void publish(View view);

  View latest() const;
  // Whether nothing has been published for far longer than the health thread ever waits.
  bool is_stalled() const;

 private:
  friend class Subscription;

  mutable std::mutex mutex_;  // guards all below, and each subscription's `waits_for_incident_`
  View view_;
  Duration published_at_{};  // uptime
  std::vector<Subscription*> subscriptions_;
};

// For an output with a thread of its own, which waits for the next view. The publisher must outlive it.
//
//   do { write(subscription_.latest()); } while (worker_.wait(timeout, subscription_.fd()));
class Subscription {
 public:
  explicit Subscription(ReportPublisher& publisher);
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription();

  View latest();
  // Readable once a view has been published since the last call of latest().
  int fd() const { return published_.fd(); }

  // Until the next call of latest(), only a view with an open or a newly closed incident makes fd() readable. It saves
  // the wake-ups of an output that has nothing to do on a healthy node.
  void skip_until_incident();

 private:
  friend class ReportPublisher;

  ReportPublisher& publisher_;
  os::Event published_;
  bool waits_for_incident_ = false;
};

}  // namespace gpuwitness::outputs
