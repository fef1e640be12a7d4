#include "outputs/slurm/drainer.h"

#include <algorithm>

#include "platform/os/clock.h"
#include "platform/os/log.h"

namespace gpuwitness::slurm {
namespace {

constexpr Duration kMinGap = 100ms;

}  // namespace

Drainer::Drainer(const Options& options, Duration retry, const FactSink& send_fact, outputs::ReportPublisher& publisher)
    : source_status_("slurm", send_fact), subscription_(publisher), drain_(options, stop_.fd()) {
  thread_ = std::jthread([this, retry] { run(retry); });
}

void Drainer::run(Duration retry) {
  std::optional<std::pair<std::string, bool>> acted_on;
  std::string said;
  Duration again = Duration::max();
  while (!stop_.is_set()) {
    const outputs::View published = subscription_.latest();
    const std::pair wanted(drain_reason(*published.report), published.report->certain);
    if (acted_on != wanted || os::now().uptime >= again) {
      acted_on = wanted;
      const auto outcome = drain_.reconcile(*published.report, [&](const std::string& id) {
        return std::ranges::count(*published.closed, id, &Incident::id) > 0;
      });
      if (stop_.is_set()) return;
      source_status_.set(outcome ? "" : outcome.error().message);
      // Someone may resume a node whose GPU is still broken, or end the reboot that we wait for.
      const bool settled = outcome && wanted.first.empty() && outcome->step != SlurmOutcome::Step::kWait;
      again = settled ? Duration::max() : os::now().uptime + retry;
      const bool is_news = outcome && outcome->step != SlurmOutcome::Step::kNothing &&
                           std::exchange(said, to_string(*outcome)) != to_string(*outcome);
      if (is_news || (outcome && outcome->acted)) os::log("{}", said);
    }
    os::wait_for_input({stop_.fd()}, kMinGap);
    os::wait_for_input({stop_.fd(), subscription_.fd()}, std::min<Duration>(again - os::now().uptime, 1h));
  }
}

}  // namespace gpuwitness::slurm
