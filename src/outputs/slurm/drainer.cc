#include "outputs/slurm/drainer.h"

#include <algorithm>

#include "platform/os/clock.h"
#include "platform/os/log.h"

namespace gpuwitness::slurm {
namespace {

constexpr Duration kMinGap = 100ms;  // between two looks at the report

}  // namespace

Drainer::Drainer(const Options& options, Duration retry_interval, const FactSink& send_fact,
                 outputs::ReportPublisher& publisher)
    : retry_interval_(retry_interval),
      send_fact_(send_fact),
      source_status_("slurm", send_fact),
      subscription_(publisher) {
  drain_.emplace(options, worker_.stop_fd());
  worker_.start([this] { run(); });
}

void Drainer::run() {
  while (!worker_.should_stop()) {
    const outputs::View view = subscription_.latest();
    const Verdict verdict{drain_reason(*view.report), view.report->certain};
    if (verdict != last_verdict_ || os::now().uptime >= retry_at_) reconcile(view, verdict);
    worker_.sleep(kMinGap);
    worker_.wait(retry_at_ - os::now().uptime, subscription_.fd());
  }
}

void Drainer::reconcile(const outputs::View& view, const Verdict& verdict) {
  last_verdict_ = verdict;
  const auto has_closed = [&](const std::string& id) {
    return std::ranges::count(*view.closed, id, &Incident::id) > 0;
  };
  const auto outcome = drain_->reconcile(*view.report, has_closed);
  if (worker_.should_stop()) return;  // scontrol was cancelled, which is no failure of Slurm
  source_status_.set(outcome ? "" : outcome.error().message);
  // A drained node is watched: someone may resume it while its GPU is broken, or its reboot may end.
  const bool is_settled = outcome && verdict.drain_reason.empty() && outcome->step != SlurmOutcome::Step::kWait &&
                          outcome->step != SlurmOutcome::Step::kAskPerson;
  retry_at_ = is_settled ? Duration::max() : os::now().uptime + retry_interval_;
  if (outcome && outcome->to_remember) send_fact_(*outcome->to_remember);
  if (outcome) log_if_new(*outcome);
}

void Drainer::log_if_new(const SlurmOutcome& outcome) {
  if (outcome.step == SlurmOutcome::Step::kNothing) return;
  const std::string line = to_string(outcome);
  if (outcome.acted || line != last_logged_) os::log("{}", line);
  last_logged_ = line;
}

}  // namespace gpuwitness::slurm
