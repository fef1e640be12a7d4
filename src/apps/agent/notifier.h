#pragma once

#include <thread>

#include "alerting/outbox.h"
#include "apps/agent/report_publisher.h"
#include "outputs/common/subscription.h"

namespace gpuwitness::agent {

// Sends notifications straight from the agent. It looks at the board on a thread of its own, so neither the outbox's
// disk nor a chat service delays health.
class Notifier {
 public:
  Notifier(const alerting::Options& options, std::unique_ptr<alerting::Store> store, const ReportPublisher& publisher,
           FactSink send_fact);
  ~Notifier() { stop_.set(); }

  // There is a new report. Thread-safe, as is status().
  void wake() { news_.set(); }
  std::vector<ChannelStatus> status() const { return outbox_.status(); }

 private:
  void run(const ReportPublisher& publisher, Duration repeat, const FactSink& send_fact);

  std::unique_ptr<alerting::Store> store_;
  alerting::Outbox outbox_;
  os::Event news_;
  os::Event stop_;
  std::jthread thread_;
};

}  // namespace gpuwitness::agent
