#include "apps/agent/report_publisher.h"

#include "ledger/ledger.h"

namespace gpuwitness::agent {
namespace {

constexpr Duration kStalledAfter = 2min;

template <class T>
void extend(std::shared_ptr<const std::vector<T>>& list, const std::vector<T>& more, size_t kept) {
  if (more.empty()) return;
  std::vector<T> longer = *list;
  longer.insert(longer.end(), more.begin(), more.end());
  keep_last(longer, kept);
  list = std::make_shared<const std::vector<T>>(std::move(longer));
}

}  // namespace

ReportPublisher::ReportPublisher(History past, outputs::Compat compat, Duration sample_every)
    : view_{.closed = std::make_shared<const std::vector<Incident>>(std::move(past.incidents)),
            .events = std::make_shared<const std::vector<EventRecord>>(std::move(past.events)),
            .changes = std::make_shared<const std::vector<Change>>(std::move(past.changes)),
            .samples = std::make_shared<const outputs::Samples>(),
            .compat = compat},
      sample_every_(sample_every) {}

void ReportPublisher::post(Report report, const health::Changes& changes, Duration uptime) {
  outputs::View next = view();
  next.report = std::make_shared<const Report>(std::move(report));
  extend(next.closed, changes.closed, ledger::kClosedIncidentsKept);
  extend(next.events, changes.events, ledger::kEventsShown);
  extend(next.changes, changes.readings, ledger::kChangesShown);
  for (const GpuReport& gpu : next.report->gpus)
    next.driver = gpu.readings.text(Field::kDriverVersion).value_or(next.driver);
  const auto is_driver = [](const SourceReport& one) { return one.name == "nvidia_smi"; };
  // A little early, as it rides on the observations.
  const Duration now = next.report->replay ? next.report->at.time_since_epoch() : uptime;
  const Duration gap = next.report->replay ? 1min : sample_every_;
  if (sampled_ ? now - *sampled_ >= gap * 15 / 16 : std::ranges::any_of(next.report->sources, is_driver)) {
    sampled_ = now;
    extend(next.samples, {std::make_shared<const outputs::Sample>(outputs::sample_of(*next.report))},
           outputs::kSamplesKept);
  }
  const std::lock_guard lock(mutex_);
  std::swap(view_, next);
  posted_ = uptime;
}

outputs::View ReportPublisher::view() const {
  const std::lock_guard lock(mutex_);
  return view_;
}

bool ReportPublisher::stalled(Duration uptime) const {
  const std::lock_guard lock(mutex_);
  return uptime - posted_ > kStalledAfter;
}

}  // namespace gpuwitness::agent
