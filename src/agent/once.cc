#include "agent/once.h"

#include <algorithm>
#include <thread>

#include "hardware/host/host_watch.h"
#include "hardware/observer.h"
#include "kernel/source.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/signal.h"

namespace gpuwitness::agent {
namespace {

constexpr Duration kLongestRead = 1min;
constexpr Duration kSecondLook = 500ms;

using Take = std::function<void(const Fact&)>;

Take taker(State& state, const health::Settings& settings) {
  return [&](const Fact& fact) {
    health::Changes changes;
    std::ignore = health::apply(state, settings, fact, os::now(), changes);
  };
}

// Gives the number of its lines.
uint64_t read_log(const std::string& kernel_log, const std::string& host_root, const Take& take,
                  const std::function<void(const KernelEvent&)>& on_event) {
  uint64_t lines = 0;
  const std::string boot = os::boot_id(host_root);
  take(Boot{boot});
  const auto source = kernel::make_source(kernel_log, {});
  const Duration deadline = os::now().uptime + kLongestRead;
  while (source) {
    const auto at_end = source->read(boot, [&](const kernel::Batch& batch) {
      take(RecordsLost{batch.lost});
      for (const KernelEvent& event : batch.events) {
        if (on_event && event.earlier_boot.empty()) on_event(event);
        take(event);
      }
      return true;
    });
    lines = source->lines_read();
    if (at_end && !*at_end && os::wait_for_input({source->fd()}, deadline - os::now().uptime)) continue;
    if (at_end && *at_end) {
      take(LogEnd{os::now().uptime});
    } else {
      take(LogUnreadable{at_end ? "the kernel log did not come to its end" : at_end.error().message, source->remedy()});
    }
    break;
  }
  return lines;
}

}  // namespace

Report judge_once(const std::string& kernel_log, const std::string& host_root, const health::Settings& settings,
                  const Snapshot& snapshot) {
  State state;
  const Take take = taker(state, settings);
  read_log(kernel_log, host_root, take, {});
  take(snapshot);
  return health::make_report(state, settings, os::now());
}

Look look_once(const std::string& kernel_log, const hardware::Options& hardware, const health::Settings& settings,
               const std::function<void(const KernelEvent&)>& on_event, bool with_host) {
  State state;
  const Take take = taker(state, settings);
  Look look{.lines = read_log(kernel_log, hardware.host_root, take, on_event)};
  hardware::Options without_backoff = hardware;
  without_backoff.interval = 0ms;
  hardware::Observer observer(without_backoff);
  hardware::HostObserver host(hardware);
  for (int round = 0; round < 3 && (round == 0 || health::has_suspicion(state)); ++round) {
    if (round == 1) os::log("something looks wrong; looking again, up to twice");
    if (round > 0) std::this_thread::sleep_for(std::min(hardware.interval, kSecondLook));
    look.snapshot = observer.observe();
    take(look.snapshot);
    if (with_host) take(host.observe(true));
  }
  look.report = health::make_report(state, settings, os::now());
  return look;
}

}  // namespace gpuwitness::agent
