#pragma once

#include <thread>

#include "platform/os/clock.h"

namespace gpuwitness::os {

// A killed process keeps its locks and ports until it has died, and a child that it was just starting keeps them a
// moment longer. Its successor waits this long before it takes their holder for a rival.
inline constexpr Duration kHandoverTime = 3s;

class RetryWindow {
 public:
  explicit RetryWindow(Duration length = kHandoverTime) : deadline_(now().uptime + length) {}

  // Waits for the next try. False at once when the time is up.
  bool wait() const {
    if (now().uptime >= deadline_) return false;
    std::this_thread::sleep_for(10ms);
    return true;
  }

 private:
  Duration deadline_;
};

}  // namespace gpuwitness::os
