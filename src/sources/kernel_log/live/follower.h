#pragma once

#include <optional>

#include "platform/os/worker.h"
#include "sources/kernel_log/live/source.h"

namespace gpuwitness::kernel_log {

struct LogUpdate {
  std::vector<Fact> facts;
  std::optional<LogPosition> position;  // just after these facts
};

// Reads a source on a thread of its own. It also reports the boot, so that the boot and its lines come in order.
class Follower {
 public:
  // Called on the follower's thread. It may block, which pauses the reading.
  using Sink = std::function<void(LogUpdate)>;

  // `source` is null if the kernel log is turned off.
  Follower(std::unique_ptr<Source> source, std::string host_root, Sink sink);

  // Asks for a LogEnd newer than this call. Thread-safe.
  void catch_up() { worker_.wake(); }

 private:
  void run();
  void report_new_boot();
  void read(bool asked);

  std::unique_ptr<Source> source_;
  std::string host_root_;
  Sink sink_;
  std::string boot_;
  std::string problem_;        // the error that was last reported
  bool end_reported_ = false;  // a LogEnd has been sent since the last boot or error
  os::Worker worker_;
};

}  // namespace gpuwitness::kernel_log
