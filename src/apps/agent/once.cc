#include "apps/agent/once.h"

#include <algorithm>
#include <thread>

#include "platform/os/clock.h"
#include "platform/os/event.h"
#include "platform/os/log.h"
#include "sources/gpu/observer.h"
#include "sources/host/host_watch.h"
#include "sources/kernel_log/live/source.h"

namespace gpuwitness::agent {
namespace {

constexpr Duration kMaxReadTime = 1min;
constexpr Duration kSecondLook = 500ms;

using Take = std::function<void(const Fact&)>;

Take taker(health::State& state, const health::Settings& settings) {
  return [&](const Fact& fact) {
    health::Changes changes;
    std::ignore = health::apply(state, settings, fact, os::now(), changes);
  };
}

// Reads a log to its end, and on from there when it is asked again.
class LogReader {
 public:
  LogReader(const std::string& kernel_log, const std::string& host_root, Take take,
            std::function<void(const KernelEvent&)> on_event)
      : source_(kernel_log::make_source(kernel_log, {})),
        boot_(os::boot_id(host_root)),
        take_(std::move(take)),
        on_event_(std::move(on_event)) {
    take_(Boot{boot_});
  }

  void read() {
    if (!source_) return;
    const Duration deadline = os::now().uptime + kMaxReadTime;
    const auto deliver = [this](const kernel_log::Batch& batch) { return take_batch(batch); };
    auto at_end = source_->read(boot_, deliver);
    while (at_end && !*at_end && os::wait_for_input({source_->fd()}, deadline - os::now().uptime))
      at_end = source_->read(boot_, deliver);
    if (at_end && *at_end) {
      take_(LogEnd{os::now().uptime});
    } else {
      take_(
          LogUnreadable{at_end ? "the kernel log did not come to its end" : at_end.error().message, source_->remedy()});
    }
  }

  uint64_t lines() const { return source_ ? source_->lines_read() : 0; }

 private:
  bool take_batch(const kernel_log::Batch& batch) {
    if (batch.lost > 0) take_(RecordsLost{batch.lost});
    for (const KernelEvent& event : batch.events) {
      if (on_event_ && event.earlier_boot.empty()) on_event_(event);
      take_(event);
    }
    return true;
  }

  std::unique_ptr<kernel_log::Source> source_;
  std::string boot_;
  Take take_;
  std::function<void(const KernelEvent&)> on_event_;
};

}  // namespace

Report judge_once(const std::string& kernel_log, const std::string& host_root, const health::Settings& settings,
                  const Snapshot& snapshot) {
  health::State state;
  const Take take = taker(state, settings);
  LogReader(kernel_log, host_root, take, {}).read();
  take(snapshot);
  return health::make_report(state, settings, os::now());
}

Look look_once(const std::string& kernel_log, const gpu::Options& hardware, const health::Settings& settings,
               const std::function<void(const KernelEvent&)>& on_event, bool with_host) {
  health::State state;
  const Take take = taker(state, settings);
  LogReader log(kernel_log, hardware.host_root, take, on_event);
  log.read();
  std::this_thread::sleep_for(1ms);  // only an answer from after a line can end its incident
  Look look;
  gpu::Options without_backoff = hardware;
  without_backoff.interval = 0ms;
  gpu::Observer observer(without_backoff);
  host::HostObserver host(hardware);
  for (int round = 0; round < 3 && (round == 0 || health::has_suspicion(state)); ++round) {
    if (round == 1) os::log("something looks wrong; looking again, up to twice");
    if (round > 0) std::this_thread::sleep_for(std::min(hardware.interval, kSecondLook));
    look.snapshot = observer.observe();
    take(look.snapshot);
    if (with_host) take(host.observe(true));
  }
  log.read();  // an incident ends only if asking the GPU has logged nothing new
  look.lines = log.lines();
  look.report = health::make_report(state, settings, os::now());
  return look;
}

}  // namespace gpuwitness::agent
