#pragma once

#include <span>

#include "model/facts.h"
#include "platform/os/clock.h"

namespace gpuwitness::agent {

// The real clock, until a replay sets it: then it is the recording's, and runs on from its latest frame.
// Not thread-safe.
class ReplayClock {
 public:
  Moment now() const {
    const Moment real = os::now();
    return {real.wall + wall_ahead_, real.uptime + uptime_ahead_};
  }

  void set(Moment moment) {
    const Moment real = os::now();
    wall_ahead_ = moment.wall - real.wall;
    uptime_ahead_ = moment.uptime - real.uptime;
  }

  // Moves the facts of a live kernel log into the recording's time.
  void restamp(std::span<Fact> facts) const {
    for (Fact& fact : facts) {
      if (auto* event = std::get_if<KernelEvent>(&fact)) event->at = now();
      if (auto* end = std::get_if<LogEnd>(&fact)) end->through = now().uptime;
    }
  }

 private:
  Duration wall_ahead_{};
  Duration uptime_ahead_{};
};

}  // namespace gpuwitness::agent
