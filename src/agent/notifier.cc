#include "agent/notifier.h"

#include "notify/episodes.h"
#include "os/clock.h"

namespace gpuwitness::agent {
namespace {

// A storm brings hundreds of reports a second.
constexpr Duration kShortestGap = 50ms;

constexpr Duration kWriteRetry = 2s;

}  // namespace

Notifier::Notifier(const notify::Options& options, std::unique_ptr<notify::Store> store, const Board& board,
                   outlet::Tell tell)
    : store_(std::move(store)),
      outbox_(options, *store_),
      thread_([this, &board, repeat = options.repeat, tell = std::move(tell)] { run(board, repeat, tell); }) {}

void Notifier::run(const Board& board, Duration repeat, const outlet::Tell& tell) {
  notify::Episodes episodes(store_->load(std::string(notify::Episodes::kPrefix)), repeat);
  std::optional<std::string> reported_problem;
  while (!stop_.raised()) {
    news_.take();
    const api::View view = board.view();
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
