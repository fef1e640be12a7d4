#include "apps/agent/view_builder.h"

#include "ledger/ledger.h"

namespace gpuwitness::agent {
namespace {

constexpr Duration kReplaySampleInterval = 1min;  // in the recording's time

// Other threads may be reading the list, so it is replaced and not changed.
template <class T>
void extend(std::shared_ptr<const std::vector<T>>& list, const std::vector<T>& more, size_t max_size) {
  if (more.empty()) return;
  std::vector<T> longer = *list;
  longer.insert(longer.end(), more.begin(), more.end());
  keep_last(longer, max_size);
  list = std::make_shared<const std::vector<T>>(std::move(longer));
}

// Clocks follow the load, and their steps would soon push out every other change.
void extend_changes(std::shared_ptr<const std::vector<Change>>& list, const std::vector<Change>& more) {
  if (more.empty()) return;
  std::vector<Change> longer = *list;
  longer.insert(longer.end(), more.begin(), more.end());
  const auto is_clock_step = [](const Change& change) { return change.reading.ends_with("clock_mhz"); };
  const auto max_size = static_cast<std::ptrdiff_t>(ledger::kChangesShown);
  auto excess = std::min(std::ssize(longer) - max_size, std::ranges::count_if(longer, is_clock_step) - max_size / 2);
  std::vector<Change> kept;
  for (Change& change : longer) {
    if (excess > 0 && is_clock_step(change)) {
      --excess;
    } else {
      kept.push_back(std::move(change));
    }
  }
  keep_last(kept, ledger::kChangesShown);
  list = std::make_shared<const std::vector<Change>>(std::move(kept));
}

bool has_probed_gpus(const Report& report) {
  return std::ranges::any_of(report.sources, [](const SourceReport& source) { return source.name == "nvidia_smi"; });
}

}  // namespace

ViewBuilder::ViewBuilder(History past, outputs::Compat compat, Duration sample_interval)
    : view_{.closed = std::make_shared<const std::vector<Incident>>(std::move(past.incidents)),
            .events = std::make_shared<const std::vector<EventRecord>>(std::move(past.events)),
            .changes = std::make_shared<const std::vector<Change>>(std::move(past.changes)),
            .samples = std::make_shared<const outputs::Samples>(),
            .compat = compat},
      sample_interval_(sample_interval) {}

const outputs::View& ViewBuilder::update(Report report, const health::Changes& changes, Duration uptime) {
  view_.report = std::make_shared<const Report>(std::move(report));
  extend(view_.closed, changes.closed, ledger::kClosedIncidentsKept);
  if (view_.report->no_gpus) view_.closed = std::make_shared<const std::vector<Incident>>();
  extend(view_.events, changes.events, ledger::kEventsShown);
  extend_changes(view_.changes, changes.readings);
  for (const GpuReport& gpu : view_.report->gpus)
    view_.driver = gpu.readings.text(Field::kDriverVersion).value_or(view_.driver);
  sample_if_due(uptime);
  return view_;
}

void ViewBuilder::sample_if_due(Duration uptime) {
  const Report& report = *view_.report;
  const Duration now = report.replay ? report.at.time_since_epoch() : uptime;
  const Duration interval = report.replay ? kReplaySampleInterval : sample_interval_;
  // Reports come with the observations. One that is a little early counts, or the sample would be a whole interval
  // late.
  const bool is_due = last_sampled_at_ ? now - *last_sampled_at_ >= interval * 15 / 16 : has_probed_gpus(report);
  if (!is_due) return;
  last_sampled_at_ = now;
  extend(view_.samples, {std::make_shared<const outputs::Sample>(outputs::sample_of(report))}, outputs::kSamplesKept);
}

}  // namespace gpuwitness::agent
