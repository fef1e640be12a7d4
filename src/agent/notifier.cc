#include "agent/notifier.h"

#include "notify/episodes.h"
#include "os/clock.h"

namespace gpuwitness::agent {
namespace {

// A storm brings hundreds of reports a second.
constexpr Duration kShortestGap = 50ms;

}  // namespace

Notifier::Notifier(const notify::Options& options, std::unique_ptr<notify::Store> store, const Board& board)
    : store_(std::move(store)), outbox_(options, *store_), thread_([this, &board, repeat = options.repeat] {
        notify::Episodes episodes(store_->load(std::string(notify::Episodes::kPrefix)), repeat);
        while (!stop_.raised()) {
          news_.take();
          const api::View view = board.view();
          auto due = episodes.look(*view.report, *view.closed, os::now().wall);
          outbox_.post(due.cards, std::move(due.edits));
          os::wait_for_input({stop_.fd()}, kShortestGap);
          os::wait_for_input({stop_.fd(), news_.fd()}, due.next - os::now().wall);
        }
      }) {}

}  // namespace gpuwitness::agent
