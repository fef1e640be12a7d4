#pragma once

#include <map>
#include <string>
#include <thread>

#include "health/engine.h"
#include "platform/os/queue.h"

namespace gpuwitness::agent {

// Tells on standard error what has changed. It writes on a thread of its own and drops messages when that
// cannot keep up, so that a stuck log collector delays no alert.
class EventLogger {
 public:
  EventLogger();
  ~EventLogger() { stop_.set(); }

  void tell(const Report& report, const health::Changes& changes, bool observed);

 private:
  void tell_sources(const Report& report);

  std::map<std::string, bool> source_up_;
  std::optional<size_t> gpus_;
  std::optional<uint64_t> records_lost_;
  os::Queue<std::string> messages_{256};
  os::Event stop_;
  std::jthread thread_;
};

}  // namespace gpuwitness::agent
