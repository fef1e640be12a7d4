#include "apps/agent/notifier.h"

#include "alerting/alert_tracker.h"
#include "platform/os/clock.h"

namespace gpuwitness::agent {
namespace {

// A storm brings hundreds of reports a second.
constexpr Duration kShortestGap = 50ms;

constexpr Duration kWriteRetry = 2s;

}  // namespace

Notifier::Notifier(const alerting::Options& options, std::unique_ptr<alerting::Store> store, const Board& board,
                   Tell tell)
    : store_(std::move(store)),
      outbox_(options, *store_),
      thread_([this, &board, repeat = options.repeat, tell = std::move(tell)] { run(board, repeat, tell); }) {}

void Notifier::run(const Board& board, Duration repeat, const Tell& tell) {
  alerting::Episodes episodes(store_->load(std::string(alerting::Episodes::kPrefix)), repeat);
  std::optional<std::string> reported_problem;
  while (!stop_.raised()) {
    news_.take();
    const outputs::View view = board.view();
    auto due = episodes.look(*view.report, *view.closed, os::now().wall);
    outbox_.post(due.cards, std::move(due.edits));
    const std::string problem = store_->problem().value_or("");
    if (problem != reported_problem) tell(OutboxStatus{problem});
    reported_problem = problem;
    os::wait_for_input({stop_.fd()}, kShortestGap);
    const Duration until_due = due.next - os::now().wall;
    os::wait_for_input({stop_.fd(), news_.fd()}, problem.empty() ? until_due : std::min(until_due, kWriteRetry));
  }
}

}  // namespace gpuwitness::agent
