#include "sources/kernel_log/live/follower.h"

#include "platform/os/clock.h"
#include "platform/os/files.h"

namespace gpuwitness::kernel_log {

Follower::Follower(std::unique_ptr<Source> source, std::string host_root, Sink sink)
    : source_(std::move(source)), host_root_(std::move(host_root)), sink_(std::move(sink)) {
  worker_.start([this] { run(); });
}

void Follower::run() {
  do {
    report_new_boot();
    if (source_) read(worker_.was_woken());
  } while (source_ ? worker_.wait(source_->poll_interval(), source_->fd()) : worker_.wait(1min));
}

void Follower::report_new_boot() {
  std::string boot = os::boot_id(host_root_);
  if (boot.empty() || boot == boot_) return;
  boot_ = std::move(boot);
  sink_({.facts = {Boot{boot_}}});
  end_reported_ = false;
}

// Reads what is new. The end of the log, or an error, is reported when it is news, or if catch_up() `asked` for it.
void Follower::read(bool asked) {
  const Duration started = os::now().uptime;
  const auto at_end = source_->read(boot_, [&](Batch batch) {
    LogUpdate update{.position = std::move(batch.position)};
    update.facts.reserve(batch.events.size() + 1);
    if (batch.lost > 0) update.facts.emplace_back(RecordsLost{batch.lost});
    for (KernelEvent& event : batch.events) update.facts.emplace_back(std::move(event));
    sink_(std::move(update));
    return !worker_.should_stop();
  });
  if (!at_end) {
    if (asked || problem_ != at_end.error().message) {
      sink_({.facts = {LogUnreadable{at_end.error().message, source_->type()}}});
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
