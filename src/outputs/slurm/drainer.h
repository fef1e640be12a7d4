#pragma once

#include <thread>

#include "model/fact_sink.h"
#include "outputs/common/report_publisher.h"
#include "outputs/slurm/drain.h"

namespace gpuwitness::slurm {

// Drains and resumes from the agent, on a thread of its own. While all is well and known to be, it asks Slurm nothing.
class Drainer {
 public:
  Drainer(const Options& options, Duration retry, const FactSink& send_fact, outputs::ReportPublisher& publisher);
  ~Drainer() { stop_.set(); }

 private:
  void run(Duration retry);

  SourceStatusReporter source_status_;
  outputs::Subscription subscription_;
  os::Event stop_;
  Drain drain_;
  std::jthread thread_;
};

}  // namespace gpuwitness::slurm
