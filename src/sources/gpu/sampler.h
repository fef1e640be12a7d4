#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "platform/os/event.h"
#include "sources/gpu/observer.h"

namespace gpuwitness::gpu {

// Observes every interval on a thread of its own, so that a hung driver delays nothing else. Thread-safe.
class Sampler {
 public:
  using Sink = std::function<void(Snapshot)>;

  // Uptimes; one in the past is no pause.
  Sampler(const Options& options, Sink sink, Duration paused_until = 0ms);
  ~Sampler() { stop_.set(); }

  // Asks for a thorough observation that starts after this call.
  void observe_soon() { asked_.set(); }
  // Until then, snapshots say `paused` and nothing touches the GPUs.
  void pause_until(Duration uptime);

 private:
  void run();

  Duration interval_;
  Sink sink_;
  std::atomic<Duration> paused_until_;
  os::Event asked_;
  os::Event stop_;
  Observer observer_;
  std::jthread thread_;
};

}  // namespace gpuwitness::gpu
