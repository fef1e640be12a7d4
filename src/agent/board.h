#pragma once

#include <mutex>

#include "api/view.h"
#include "health/judge.h"

namespace gpuwitness::agent {

// Where the health thread posts its answer for the other threads. Thread-safe, with one writer.
class Board {
 public:
  explicit Board(History past);

  void post(Report report, const health::Changes& changes, Duration uptime);
  api::View view() const;
  // Whether nothing has been posted for far longer than the health thread ever waits.
  bool stalled(Duration uptime) const;

 private:
  mutable std::mutex mutex_;
  api::View view_;
  Duration posted_{};
};

}  // namespace gpuwitness::agent
