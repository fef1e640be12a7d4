#pragma once

#include "model/fact_sink.h"
#include "outputs/common/report_publisher.h"
#include "outputs/slurm/drain.h"
#include "platform/os/worker.h"

namespace gpuwitness::slurm {

// Drains and resumes the node from within the agent, on a thread of its own. It asks Slurm when the report's verdict
// changes, and every `retry_interval` while the node is drained or scontrol fails. Otherwise it asks nothing.
class Drainer {
 public:
  Drainer(const Options& options, Duration retry_interval, const FactSink& send_fact,
          outputs::ReportPublisher& publisher);

 private:
  // All of a report that Slurm's state depends on.
  struct Verdict {
    std::string drain_reason;
    bool certain = false;

    bool operator==(const Verdict&) const = default;
  };

  void run();
  void reconcile(const outputs::View& view, const Verdict& verdict);
  void log_if_new(const SlurmOutcome& outcome);

  Duration retry_interval_;
  FactSink send_fact_;
  SourceStatusReporter source_status_;
  outputs::Subscription subscription_;
  std::optional<Drain> drain_;  // made in the constructor's body, as it needs the worker's descriptor
  std::optional<Verdict> last_verdict_;
  Duration retry_at_ = Duration::max();  // an uptime
  std::string last_logged_;
  os::Worker worker_;
};

}  // namespace gpuwitness::slurm
