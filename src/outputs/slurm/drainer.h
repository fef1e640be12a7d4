#pragma once

#include <thread>

#include "outputs/common/subscription.h"
#include "outputs/slurm/drain.h"

namespace gpuwitness::slurm {

// Drains and resumes from the agent, on a thread of its own. While all is well and known to be, it asks Slurm nothing.
class Drainer {
 public:
  Drainer(const Options& options, Duration retry, const FactSink& send_fact, outputs::PublishedReport first);
  ~Drainer() { stop_.set(); }

  void show(outputs::PublishedReport published) { latest_.put(std::move(published)); }

 private:
  void run(Duration retry);

  SourceStatusReporter source_status_;
  outputs::Subscription latest_;
  os::Event stop_;
  Drain drain_;
  std::jthread thread_;
};

}  // namespace gpuwitness::slurm
