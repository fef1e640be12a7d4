#pragma once

#include <optional>
#include <thread>

#include "platform/os/event.h"
#include "sources/kernel_log/live/source.h"

namespace gpuwitness::kernel_log {

struct LogUpdate {
  std::vector<Fact> facts;
  std::optional<LogPosition> position;  // behind these facts
};

// Reads a source on a thread of its own. It also reports the boot, so that the boot and its lines come in order.
class Follower {
 public:
  // May block, which holds the reading back.
  using Sink = std::function<void(LogUpdate)>;

  // `source` is null if the kernel log is turned off.
  Follower(std::unique_ptr<Source> source, std::string host_root, Sink sink);
  ~Follower();

  // Asks for a LogEnd newer than this call. Thread-safe.
  void catch_up() { asked_.set(); }

 private:
  void run();
  void read(bool asked);

  std::unique_ptr<Source> source_;
  std::string host_root_;
  Sink sink_;
  std::string boot_;
  std::string problem_;
  bool end_reported_ = false;
  os::Event asked_;
  os::Event stop_;
  std::jthread thread_;
};

}  // namespace gpuwitness::kernel_log
