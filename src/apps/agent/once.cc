#include "apps/agent/once.h"

#include <algorithm>
#include <thread>

#include "base/text.h"
#include "platform/os/clock.h"
#include "platform/os/event.h"
#include "platform/os/log.h"
#include "sources/gpu/observer.h"
#include "sources/host/bmc_watch.h"
#include "sources/host/host_watch.h"
#include "sources/kernel_log/live/source.h"

namespace gpuwitness::agent {
namespace {

constexpr Duration kMaxReadTime = 1min;
constexpr Duration kMaxObservationGap = 500ms;
constexpr int kMaxObservations = 3;
constexpr size_t kMaxClosedKept = 1024;

// A state of health that begins empty and is never stored.
class Judge {
 public:
  explicit Judge(health::Settings settings) : settings_(std::move(settings)) {
    settings_.explains_decisions = os::logs_debug();
  }

  void apply(const Fact& fact) {
    health::Changes changes;
    std::ignore = health::apply(state_, settings_, fact, os::now(), changes);
    std::ranges::move(changes.closed, std::back_inserter(closed));
    keep_last(closed, kMaxClosedKept);
    for (const std::string& decision : changes.decisions) os::log_debug("{}", sanitize(decision, 1000));
  }

  bool has_suspicion() const { return health::has_suspicion(state_); }
  Report report() const { return health::make_report(state_, settings_, os::now()); }

  std::vector<Incident> closed;

 private:
  health::Settings settings_;
  health::State state_;
};

// Gives a kernel log to a judge. Each read() goes on from where the previous one ended.
class LogReader {
 public:
  LogReader(const std::string& kernel_log, const std::string& host_root, Judge& judge,
            std::function<void(const KernelEvent&)> on_event)
      : source_(kernel_log::make_source(kernel_log, {})),
        boot_(os::boot_id(host_root)),
        judge_(judge),
        on_event_(std::move(on_event)) {
    judge_.apply(Boot{boot_});
  }

  void read() {
    if (!source_) return;
    const Result<bool> at_end = read_to_end();
    if (!at_end) {
      judge_.apply(LogUnreadable{at_end.error().message, source_->type()});
    } else if (!*at_end) {
      judge_.apply(LogUnreadable{"the kernel log did not come to its end", source_->type()});
    } else {
      judge_.apply(LogEnd{os::now().uptime});
    }
  }

  uint64_t lines() const { return source_ ? source_->lines_read() : 0; }

 private:
  // False if the time ran out first.
  Result<bool> read_to_end() {
    const Duration deadline = os::now().uptime + kMaxReadTime;
    const auto deliver = [this](const kernel_log::Batch& batch) {
      apply_batch(batch);
      return true;
    };
    auto at_end = source_->read(boot_, deliver);
    while (at_end && !*at_end && os::wait_for_input({source_->fd()}, deadline - os::now().uptime))
      at_end = source_->read(boot_, deliver);
    return at_end;
  }

  void apply_batch(const kernel_log::Batch& batch) {
    if (batch.lost > 0) judge_.apply(RecordsLost{batch.lost});
    for (const KernelEvent& event : batch.events) {
      if (on_event_ && event.earlier_boot.empty()) on_event_(event);
      judge_.apply(event);
    }
  }

  std::unique_ptr<kernel_log::Source> source_;
  std::string boot_;
  Judge& judge_;
  std::function<void(const KernelEvent&)> on_event_;
};

}  // namespace

Report judge_once(const std::string& kernel_log, const std::string& host_root, const health::Settings& settings,
                  const Snapshot& snapshot) {
  Judge judge(settings);
  LogReader(kernel_log, host_root, judge, {}).read();
  judge.apply(snapshot);
  return judge.report();
}

struct Watch::Parts {
  Parts(const std::string& kernel_log, gpu::Options options, const health::Settings& settings,
        const std::function<void(const KernelEvent&)>& on_event)
      : hardware(std::move(options)), judge(settings), log(kernel_log, hardware.host_root, judge, on_event) {}

  gpu::Options hardware;
  Judge judge;
  LogReader log;
};

Watch::Watch(const std::string& kernel_log, const gpu::Options& hardware, const health::Settings& settings,
             const std::function<void(const KernelEvent&)>& on_event)
    : parts_(std::make_unique<Parts>(kernel_log, hardware, settings, on_event)) {}

Watch::~Watch() = default;

void Watch::add(const Snapshot& snapshot) {
  parts_->judge.apply(snapshot);
  parts_->log.read();
}

const std::vector<Incident>& Watch::closed() const { return parts_->judge.closed; }

Look Watch::look(bool with_host) {
  const gpu::Options& hardware = parts_->hardware;
  Judge& judge = parts_->judge;
  LogReader& log = parts_->log;
  log.read();
  std::this_thread::sleep_for(1ms);  // only an answer from after a line can end its incident
  Look look;
  gpu::Options without_backoff = hardware;
  without_backoff.interval = 0ms;
  gpu::Observer observer(without_backoff);
  host::HostObserver host(hardware);
  host::BmcReader bmc(hardware);
  const auto observe = [&] {
    if (const auto reading = with_host ? bmc.read() : std::nullopt) judge.apply(*reading);
    look.snapshot = observer.observe();
    judge.apply(look.snapshot);
    if (with_host) judge.apply(host.observe(true));
  };
  observe();
  if (judge.has_suspicion()) os::log("something looks wrong; looking again, up to twice");
  for (int count = 1; count < kMaxObservations && judge.has_suspicion(); ++count) {
    std::this_thread::sleep_for(std::min(hardware.interval, kMaxObservationGap));
    observe();
  }
  log.read();  // an incident ends only if asking the GPU has logged nothing new
  look.lines = log.lines();
  look.report = judge.report();
  return look;
}

Look look_once(const std::string& kernel_log, const gpu::Options& hardware, const health::Settings& settings,
               const std::function<void(const KernelEvent&)>& on_event, bool with_host) {
  return Watch(kernel_log, hardware, settings, on_event).look(with_host);
}

}  // namespace gpuwitness::agent
