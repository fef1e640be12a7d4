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
                   outputs::ReportPublisher& publisher, FactSink send_fact)
    : store_(std::move(store)),
      outbox_(options, *store_),
      subscription_(publisher),
      thread_([this, repeat = options.repeat, send_fact = std::move(send_fact)] { run(repeat, send_fact); }) {}

void Notifier::run(Duration repeat, const FactSink& send_fact) {
  alerting::AlertTracker episodes(store_->load(std::string(alerting::AlertTracker::kPrefix)), repeat);
  std::optional<std::string> reported_problem;
  while (!stop_.is_set()) {
    const outputs::View view = subscription_.latest();
    auto due = episodes.evaluate(*view.report, *view.closed, os::now().wall);
    outbox_.post(due.notifications, std::move(due.edits));
    const std::string problem = store_->problem().value_or("");
    if (problem != reported_problem) send_fact(OutboxStatus{problem});
    reported_problem = problem;
    os::wait_for_input({stop_.fd()}, kMinGap);
    const Duration until_due = due.next - os::now().wall;
    os::wait_for_input({stop_.fd(), subscription_.fd()},
                       problem.empty() ? until_due : std::min(until_due, kWriteRetry));
  }
}

}  // namespace gpuwitness::agent
