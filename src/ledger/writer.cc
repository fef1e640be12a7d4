#include "ledger/writer.h"

#include <utility>

#include "platform/os/clock.h"

namespace gpuwitness::ledger {
namespace {

// More kernel events often follow the first, so the writer pauses to store them together.
constexpr Duration kPauseAfterEvents = 50ms;
constexpr Duration kPauseInStorm = 500ms;
constexpr Duration kPauseAfterFailure = 2s;
// Of a storm with more events than this, only the first and the last are stored.
constexpr size_t kMaxEventsWaiting = 500;

// `newer` takes over the history that `older` did not get to store.
void merge(Commit older, Commit& newer) {
  History& past = older.past;
  past.incidents.insert(past.incidents.end(), newer.past.incidents.begin(), newer.past.incidents.end());
  keep_last(past.incidents, kClosedIncidentsKept);
  past.changes.insert(past.changes.end(), newer.past.changes.begin(), newer.past.changes.end());
  keep_last(past.changes, kChangesShown);
  past.events.insert(past.events.end(), newer.past.events.begin(), newer.past.events.end());
  // The first lines of a storm hold its cause, and the last are the ones that history shows.
  if (past.events.size() > kMaxEventsWaiting) {
    past.events.erase(past.events.begin() + kMaxEventsWaiting - kEventsShown, past.events.end() - kEventsShown);
  }
  newer.past = std::move(past);
}

}  // namespace

Writer::Writer(Ledger ledger, Stored on_status) : ledger_(std::move(ledger)), on_status_(std::move(on_status)) {
  worker_.start([this] { run(); });
}

void Writer::submit(Commit commit, std::vector<Stored> when_stored) {
  {
    const std::lock_guard lock(mutex_);
    if (pending_) {
      merge(std::move(pending_->commit), commit);
      pending_->commit = std::move(commit);
      for (Stored& callback : when_stored) pending_->callbacks.push_back(std::move(callback));
    } else {
      pending_ = Pending{std::move(commit), std::move(when_stored)};
    }
  }
  worker_.wake();
}

void Writer::run() {
  while (!worker_.should_stop()) {
    if (auto pending = take_pending()) {
      pause(store(std::move(*pending)));
    } else {
      worker_.wait(24h);
    }
  }
  if (auto last = take_pending()) store(std::move(*last));
}

std::optional<Writer::Pending> Writer::take_pending() {
  const std::lock_guard lock(mutex_);
  return std::exchange(pending_, std::nullopt);
}

// Returns how long to pause before the next write. A commit that fails becomes pending again.
Duration Writer::store(Pending pending) {
  const Result<> stored = ledger_.store(pending.commit);
  for (const Stored& callback : pending.callbacks) callback(stored);
  const DiskState disk_state = stored ? DiskState::kWorking : DiskState::kFailing;
  if (disk_state != disk_state_) on_status_(stored);
  disk_state_ = disk_state;

  if (stored) {
    const size_t events = pending.commit.past.events.size();
    if (events == 0) return 0ms;
    return events >= kMaxEventsWaiting ? kPauseInStorm : kPauseAfterEvents;
  }
  const std::lock_guard lock(mutex_);
  if (pending_) {
    merge(std::move(pending.commit), pending_->commit);
  } else {
    pending_ = Pending{std::move(pending.commit)};
  }
  return kPauseAfterFailure;
}

// The pause ends early when someone waits for a commit to be stored, or when the writer must stop.
void Writer::pause(Duration length) {
  const Duration end = os::now().uptime + length;
  while (os::now().uptime < end && !has_callbacks_waiting()) {
    if (!worker_.wait(end - os::now().uptime)) return;
  }
}

bool Writer::has_callbacks_waiting() {
  const std::lock_guard lock(mutex_);
  return pending_ && !pending_->callbacks.empty();
}

}  // namespace gpuwitness::ledger
