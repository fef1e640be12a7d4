#pragma once

#include <thread>

#include "agent/board.h"
#include "notify/outbox.h"
#include "outlet/link.h"

namespace gpuwitness::agent {

// Sends cards straight from the agent. It looks at the board on a thread of its own, so neither the outbox's
// disk nor a chat service delays health.
class Notifier {
 public:
  Notifier(const notify::Options& options, std::unique_ptr<notify::Store> store, const Board& board, outlet::Tell tell);
  ~Notifier() { stop_.raise(); }

  // There is a new report. Thread-safe, as is status().
  void wake() { news_.raise(); }
  std::vector<ChannelStatus> status() const { return outbox_.status(); }

 private:
  void run(const Board& board, Duration repeat, const outlet::Tell& tell);

  std::unique_ptr<notify::Store> store_;
  notify::Outbox outbox_;
  os::Signal news_;
  os::Signal stop_;
  std::jthread thread_;
};

}  // namespace gpuwitness::agent
