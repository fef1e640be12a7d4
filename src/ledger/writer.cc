#include "ledger/writer.h"

#include <utility>

namespace gpuwitness::ledger {
namespace {

// After kernel lines more may follow, and are stored together. A storm is stored with a sample of its lines.
constexpr Duration kGap = 50ms;
constexpr Duration kGapInStorm = 500ms;
constexpr size_t kMaxEventsWaiting = 500;
constexpr Duration kRetry = 2s;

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

Writer::Writer(Ledger ledger, Stored on_status)
    : ledger_(std::move(ledger)), on_status_(std::move(on_status)), thread_([this] { run(); }) {}

Writer::~Writer() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  wake_.notify_one();
}

void Writer::submit(Commit commit, std::vector<Stored> when_stored) {
  const std::lock_guard lock(mutex_);
  if (pending_) merge(std::move(*pending_), commit);
  pending_ = std::move(commit);
  for (Stored& one : when_stored) waiting_.push_back(std::move(one));
  wake_.notify_one();
}

void Writer::run() {
  std::optional<bool> worked;
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return pending_ || stopping_; });
    if (!pending_) return;
    Commit commit = std::move(*pending_);
    pending_.reset();
    const std::vector<Stored> waiting = std::exchange(waiting_, {});
    const bool last = stopping_;
    lock.unlock();

    const Result<> stored = ledger_.store(commit);
    for (const Stored& one : waiting) one(stored);
    if (std::exchange(worked, stored.has_value()) != stored.has_value()) on_status_(stored);

    lock.lock();
    if (last) return;
    const bool busy = !commit.past.events.empty();
    const Duration gap = commit.past.events.size() >= kMaxEventsWaiting ? kGapInStorm : kGap;
    if (!stored && pending_) {
      merge(std::move(commit), *pending_);
    } else if (!stored) {
      pending_ = std::move(commit);
    }
    if (!stored || busy) wake_.wait_for(lock, stored ? gap : kRetry, [&] { return stopping_ || !waiting_.empty(); });
  }
}

}  // namespace gpuwitness::ledger
