#include "apps/agent/notifier.h"

#include "alerting/alert_tracker.h"
#include "platform/os/clock.h"

namespace gpuwitness::agent {
namespace {

// A storm brings hundreds of reports a second, and most of them can be skipped.
constexpr Duration kMinEvaluationGap = 50ms;
constexpr Duration kWriteRetry = 2s;

}  // namespace

Notifier::Notifier(const alerting::Options& options, std::unique_ptr<alerting::Store> store,
                   outputs::ReportPublisher& publisher, FactSink send_fact)
    : store_(std::move(store)), outbox_(options, *store_), subscription_(publisher) {
  worker_.start([this, repeat = options.repeat, send_fact = std::move(send_fact)] { run(repeat, send_fact); });
}

void Notifier::run(Duration repeat, const FactSink& send_fact) {
  alerting::AlertTracker tracker(store_->load(std::string(alerting::AlertTracker::kPrefix)), repeat);
  std::optional<std::string> reported_problem;
  Duration timeout{};
  do {
    const outputs::View view = subscription_.latest();
    auto due = tracker.evaluate(*view.report, *view.closed, os::now().wall);
    outbox_.post(due.notifications, std::move(due.edits));

    // The senders write to the store too. Asking in this order misses none of their failures.
    const bool has_sent_all = outbox_.is_empty();
    const std::string problem = store_->problem().value_or("");
    if (problem != reported_problem) send_fact(OutboxStatus{problem});
    reported_problem = problem;

    const bool is_idle = !tracker.has_alerts() && has_sent_all && problem.empty();
    if (is_idle) subscription_.skip_until_incident();
    if (!worker_.sleep(kMinEvaluationGap)) return;
    timeout = due.next - os::now().wall;
    if (!problem.empty()) timeout = std::min(timeout, kWriteRetry);
  } while (worker_.wait(timeout, subscription_.fd()));
}

}  // namespace gpuwitness::agent
