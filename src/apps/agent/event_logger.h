#pragma once

#include <map>
#include <string>

#include "health/engine.h"
#include "platform/os/queue.h"
#include "platform/os/worker.h"

namespace gpuwitness::agent {

// Logs on standard error what has changed. It writes on a thread of its own and drops messages when that cannot keep
// up, so that a stuck log collector delays no alert.
//
// Only the health thread may call it. Only the destructor blocks: it writes what still waits.
class EventLogger {
 public:
  EventLogger();

  // Logs the incidents that opened or closed, and the sources that went down or came back. `has_probed_gpus` says
  // whether the report's count of GPUs means anything yet.
  void log_changes(const Report& report, const health::Changes& changes, bool has_probed_gpus);
  // Logs each line at the debug level.
  void log_decisions(std::vector<std::string> decisions);

 private:
  void log_sources(const Report& report);
  void write_queued();

  // As last logged.
  std::map<std::string, bool> source_up_;
  std::optional<size_t> gpu_count_;
  std::optional<uint64_t> records_lost_;

  os::Queue<std::string> messages_{256};
  os::Queue<std::vector<std::string>> decisions_{256};  // a queue of their own, so that they crowd out no message
  os::Worker worker_;
};

}  // namespace gpuwitness::agent
