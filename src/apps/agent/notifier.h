#pragma once

#include "alerting/outbox.h"
#include "model/fact_sink.h"
#include "outputs/common/report_publisher.h"
#include "platform/os/worker.h"

namespace gpuwitness::agent {

// Sends notifications straight from the agent. It reads the published reports on a thread of its own, so neither the
// outbox's disk nor a chat service delays health. Any thread may call status().
class Notifier {
 public:
  Notifier(const alerting::Options& options, std::unique_ptr<alerting::Store> store,
           outputs::ReportPublisher& publisher, FactSink send_fact);

  std::vector<ChannelStatus> status() const { return outbox_.status(); }

 private:
  void run(Duration repeat, const FactSink& send_fact);

  std::unique_ptr<alerting::Store> store_;
  alerting::Outbox outbox_;
  outputs::Subscription subscription_;
  os::Worker worker_;
};

}  // namespace gpuwitness::agent
