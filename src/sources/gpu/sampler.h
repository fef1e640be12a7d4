#pragma once

#include <atomic>
#include <functional>

#include "model/snapshot.h"
#include "platform/os/worker.h"
#include "sources/gpu/options.h"

namespace gpuwitness::gpu {

// Observes the GPUs every interval on a thread of its own, so that a hung driver delays nothing else.
//
// Thread-safe. Only the destructor blocks: it cancels the current observation and waits for the thread.
class Sampler {
 public:
  using Sink = std::function<void(Snapshot)>;

  // `sink` is called on the sampler's thread. `paused_until` is as for pause_until().
  Sampler(Options options, Sink sink, Duration paused_until = 0ms);

  // Asks for a thorough observation that starts after this call.
  void observe_soon() { worker_.wake(); }
  // Until then, snapshots say `paused` and nothing touches the GPUs. A time in the past ends a pause.
  void pause_until(Duration uptime);

 private:
  void run();

  const Options options_;
  const Sink sink_;
  std::atomic<Duration> paused_until_;
  os::Worker worker_;
};

}  // namespace gpuwitness::gpu
