#pragma once

#include <functional>
#include <thread>

#include "hardware/observer.h"
#include "os/signal.h"

namespace gpuwitness::hardware {

// Observes every interval on a thread of its own, so that a hung driver delays nothing else.
class Sampler {
 public:
  using Sink = std::function<void(Snapshot)>;

  Sampler(const Options& options, Sink sink);
  ~Sampler() { stop_.raise(); }

  // Asks for an observation that starts after this call. Thread-safe.
  void observe_soon() { asked_.raise(); }

 private:
  void run();

  Duration interval_;
  Sink sink_;
  os::Signal asked_;
  os::Signal stop_;
  Observer observer_;
  std::jthread thread_;
};

}  // namespace gpuwitness::hardware
