#include "sources/kernel_log/live/follower.h"

#include "platform/os/clock.h"
#include "platform/os/files.h"

namespace gpuwitness::kernel_log {

Follower::Follower(std::unique_ptr<Source> source, std::string host_root, Sink sink)
    : source_(std::move(source)),
      host_root_(std::move(host_root)),
      sink_(std::move(sink)),
      thread_([this] { run(); }) {}

Follower::~Follower() { stop_.set(); }

void Follower::run() {
  while (!stop_.is_set()) {
    const bool asked = asked_.consume();
    if (std::string boot = os::boot_id(host_root_); !boot.empty() && boot != boot_) {
      boot_ = std::move(boot);
      sink_({.facts = {Boot{boot_}}});
      end_reported_ = false;
    }
    if (source_) read(asked);
    os::wait_for_input({stop_.fd(), asked_.fd(), source_ ? source_->fd() : -1}, source_ ? source_->patience() : 1min);
  }
}

void Follower::read(bool asked) {
  const Duration started = os::now().uptime;
  const auto at_end = source_->read(boot_, [&](Batch batch) {
    LogUpdate update{.position = std::move(batch.position)};
    update.facts.reserve(batch.events.size() + 1);
    if (batch.lost > 0) update.facts.emplace_back(RecordsLost{batch.lost});
    for (KernelEvent& event : batch.events) update.facts.emplace_back(std::move(event));
    sink_(std::move(update));
    return !stop_.is_set();
  });
  if (!at_end) {
    if (asked || problem_ != at_end.error().message) {
      sink_({.facts = {LogUnreadable{at_end.error().message, source_->remedy()}}});
    }
    problem_ = at_end.error().message;
    end_reported_ = false;
  } else if (*at_end && (asked || !end_reported_)) {
    sink_({.facts = {LogEnd{started}}, .position = source_->position()});
    problem_.clear();
    end_reported_ = true;
  }
}

}  // namespace gpuwitness::kernel_log
