#pragma once

#include <thread>

#include "platform/os/clock.h"

namespace gpuwitness::os {

// A killed process keeps its locks and ports until it has died, and a child that it was just starting keeps them a
// moment longer. Its successor waits this long before it concludes that another instance is running.
inline constexpr Duration kHandoverTime = 3s;

// A period in which to try something again and again.
class RetryWindow {
 public:
  explicit RetryWindow(Duration length = kHandoverTime) : deadline_(now().uptime + length) {}

  // Sleeps until the next try. Returns false at once when the time is up.
  bool wait() const {
    if (now().uptime >= deadline_) return false;
    std::this_thread::sleep_for(10ms);
    return true;
  }

 private:
  Duration deadline_;
};

}  // namespace gpuwitness::os
