#include "hardware/sampler.h"

#include <algorithm>

#include "os/clock.h"

namespace gpuwitness::hardware {
namespace {

// However many faults ask for an observation.
constexpr Duration kShortestGap = 1s;

}  // namespace

Sampler::Sampler(const Options& options, Sink sink)
    : interval_(options.interval), sink_(std::move(sink)), observer_(options, stop_.fd()), thread_([this] { run(); }) {}

void Sampler::run() {
  while (!stop_.raised()) {
    asked_.take();
    Snapshot snapshot = observer_.observe();
    if (stop_.raised()) return;  // it was cut short, which says nothing about the GPUs
    const Duration started = snapshot.started;
    sink_(std::move(snapshot));
    os::wait_for_input({stop_.fd()}, started + std::min(interval_, kShortestGap) - os::now().uptime);
    os::wait_for_input({stop_.fd(), asked_.fd()}, started + interval_ - os::now().uptime);
  }
}

}  // namespace gpuwitness::hardware
