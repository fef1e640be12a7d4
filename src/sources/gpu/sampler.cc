#include "sources/gpu/sampler.h"

#include <algorithm>

#include "platform/os/clock.h"

namespace gpuwitness::gpu {
namespace {

// However many faults ask for an observation.
constexpr Duration kMinGap = 1s;

}  // namespace

Sampler::Sampler(const Options& options, Sink sink, Duration paused_until)
    : interval_(options.interval),
      sink_(std::move(sink)),
      paused_until_(paused_until),
      observer_(options, stop_.fd()),
      thread_([this] { run(); }) {}

void Sampler::pause_until(Duration uptime) {
  if (paused_until_.exchange(uptime) != uptime) asked_.set();
}

void Sampler::run() {
  Duration last_asked = -kMinGap;
  Duration next_regular{};
  while (!stop_.is_set()) {
    const bool asked = asked_.consume();
    const Moment start = os::now();
    if (asked) last_asked = start.uptime;
    const Duration paused_until = paused_until_;
    const bool extra = start.uptime < next_regular;
    if (!extra) next_regular = start.uptime + interval_;
    Duration next = next_regular;
    if (start.uptime < paused_until) {
      sink_({.at = start.wall, .started = start.uptime, .paused = true});
      observer_.forget_backoff();
      next = std::min(next, paused_until);
      next_regular = {};
    } else {
      Snapshot snapshot = observer_.observe(asked);
      if (stop_.is_set()) return;  // it was cut short, which says nothing about the GPUs
      snapshot.extra = extra;
      // A slow driver is left alone for at least as long as it took.
      next = std::max(next, os::now().uptime + snapshot.took);
      sink_(std::move(snapshot));
    }
    os::wait_for_input({stop_.fd()}, std::min(next, last_asked + kMinGap) - os::now().uptime);
    os::wait_for_input({stop_.fd(), asked_.fd()}, next - os::now().uptime);
  }
}

}  // namespace gpuwitness::gpu
