#include "sources/gpu/sampler.h"

#include <algorithm>

#include "platform/os/clock.h"
#include "sources/gpu/observer.h"
#include "sources/gpu/schedule.h"

namespace gpuwitness::gpu {
namespace {

// Between two requested observations, however many faults ask for one.
constexpr Duration kMinRequestGap = 1s;

}  // namespace

Sampler::Sampler(Options options, Sink sink, Duration paused_until)
    : options_(std::move(options)), sink_(std::move(sink)), paused_until_(paused_until) {
  worker_.start([this] { run(); });
}

void Sampler::pause_until(Duration uptime) {
  const Duration previous = paused_until_.exchange(uptime);
  if (previous != uptime) worker_.wake();
}

void Sampler::run() {
  Observer observer(options_, worker_.stop_fd());
  // All three are uptimes.
  Duration next_regular{};
  Duration next_request_allowed{};
  Duration due{};
  while (true) {
    const WakeReason reason = wait_for_next_observation(worker_, due, std::min(due, next_request_allowed));
    if (reason == WakeReason::kStop) return;
    const Moment start = os::now();
    if (reason == WakeReason::kRequested) next_request_allowed = start.uptime + kMinRequestGap;
    const bool is_extra = start.uptime < next_regular;
    if (!is_extra) next_regular = start.uptime + options_.interval;

    if (const Duration paused_until = paused_until_; start.uptime < paused_until) {
      sink_({.at = start.wall, .started = start.uptime, .paused = true});
      observer.forget_backoff();
      due = std::min(next_regular, paused_until);
      next_regular = {};  // the first observation after a pause is a regular one
      continue;
    }
    Snapshot snapshot = observer.observe(reason == WakeReason::kRequested);
    if (worker_.should_stop()) return;  // it was cut short, which says nothing about the GPUs
    snapshot.extra = is_extra;
    // A slow driver is left alone for at least as long as it took.
    due = std::max(next_regular, os::now().uptime + snapshot.took);
    sink_(std::move(snapshot));
  }
}

}  // namespace gpuwitness::gpu
