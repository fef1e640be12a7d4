#pragma once

#include <mutex>

#include "health/engine.h"
#include "outputs/common/view.h"

namespace gpuwitness::agent {

// Where the health thread posts its answer for the other threads. Thread-safe, with one writer.
class ReportPublisher {
 public:
  // It keeps a sample of the readings for each `sample_every`.
  ReportPublisher(History past, outputs::Compat compat, Duration sample_every);

  void post(Report report, const health::Changes& changes, Duration uptime);
  outputs::View view() const;
  // Whether nothing has been posted for far longer than the health thread ever waits.
  bool stalled(Duration uptime) const;

 private:
  mutable std::mutex mutex_;
  outputs::View view_;
  Duration posted_{};
  Duration sample_every_;
  std::optional<Duration> sampled_;
};

}  // namespace gpuwitness::agent
