#pragma once

#include <thread>

#include "alerting/outbox.h"
#include "apps/agent/report_publisher.h"
#include "outputs/common/subscription.h"

namespace gpuwitness::agent {

// Sends cards straight from the agent. It looks at the board on a thread of its own, so neither the outbox's
// disk nor a chat service delays health.
class Notifier {
 public:
  Notifier(const alerting::Options& options, std::unique_ptr<alerting::Store> store, const Board& board, Tell tell);
  ~Notifier() { stop_.raise(); }

  // There is a new report. Thread-safe, as is status().
  void wake() { news_.raise(); }
  std::vector<ChannelStatus> status() const { return outbox_.status(); }

 private:
  void run(const Board& board, Duration repeat, const Tell& tell);

  std::unique_ptr<alerting::Store> store_;
  alerting::Outbox outbox_;
  os::Signal news_;
  os::Signal stop_;
  std::jthread thread_;
};

}  // namespace gpuwitness::agent
