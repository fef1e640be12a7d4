#pragma once

#include "health/engine.h"
#include "outputs/common/view.h"

namespace gpuwitness::agent {

// Makes the view that is published: each new report, with a bounded history of what came before it. Not thread-safe.
class ViewBuilder {
 public:
  // `past` is what the ledger held at the start. One sample of the readings is kept for each `sample_interval`.
  ViewBuilder(History past, outputs::Compat compat, Duration sample_interval);

  // `changes` is all that happened since the previous call.
  const outputs::View& update(Report report, const health::Changes& changes, Duration uptime);

 private:
  void sample_if_due(Duration uptime);

  outputs::View view_;
  Duration sample_interval_;
  std::optional<Duration> last_sampled_at_;
};

}  // namespace gpuwitness::agent
