#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "ledger/ledger.h"

namespace gpuwitness::ledger {

// Stores commits on a thread of its own, so that a slow or full disk delays no alert. Commits that wait are
// merged into one, and a failed one is tried again. Thread-safe.
class Writer {
 public:
  // Both are called on the writer's thread.
  using Stored = std::function<void(const Result<>&)>;
  // `on_status` hears of the first write, and of every change between failure and success.
  Writer(Ledger ledger, Stored on_status);
  // Stores what still waits.
  ~Writer();

  // Never blocks. Each of `when_stored` hears whether this commit reached the disk.
  void submit(Commit commit, std::vector<Stored> when_stored);

 private:
  void run();

  Ledger ledger_;
  Stored on_status_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::optional<Commit> pending_;
  std::vector<Stored> waiting_;
  bool stopping_ = false;
  std::jthread thread_;
};

}  // namespace gpuwitness::ledger
