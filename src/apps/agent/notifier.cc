#include "apps/agent/notifier.h"

#include "alerting/alert_tracker.h"
#include "platform/os/clock.h"

namespace gpuwitness::agent {
namespace {

// A storm brings hundreds of reports a second.
constexpr Duration kMinGap = 50ms;

constexpr Duration kWriteRetry = 2s;

}  // namespace

Notifier::Notifier(const alerting::Options& options, std::unique_ptr<alerting::Store> store,
                   const ReportPublisher& publisher, FactSink send_fact)
    : store_(std::move(store)),
      outbox_(options, *store_),
      thread_([this, &publisher, repeat = options.repeat, send_fact = std::move(send_fact)] {
        run(publisher, repeat, send_fact);
      }) {}

void Notifier::run(const ReportPublisher& publisher, Duration repeat, const FactSink& send_fact) {
  alerting::AlertTracker episodes(store_->load(std::string(alerting::AlertTracker::kPrefix)), repeat);
  std::optional<std::string> reported_problem;
  while (!stop_.is_set()) {
    news_.consume();
    const outputs::View view = publisher.view();
    auto due = episodes.look(*view.report, *view.closed, os::now().wall);
    outbox_.post(due.notifications, std::move(due.edits));
    const std::string problem = store_->problem().value_or("");
    if (problem != reported_problem) send_fact(OutboxStatus{problem});
    reported_problem = problem;
    os::wait_for_input({stop_.fd()}, kMinGap);
    const Duration until_due = due.next - os::now().wall;
    os::wait_for_input({stop_.fd(), news_.fd()}, problem.empty() ? until_due : std::min(until_due, kWriteRetry));
  }
}

}  // namespace gpuwitness::agent
