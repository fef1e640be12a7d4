#pragma once

#include <functional>
#include <mutex>

#include "ledger/ledger.h"
#include "platform/os/worker.h"

namespace gpuwitness::ledger {

// Stores commits on a thread of its own, so that a slow or full disk delays no alert. Commits that wait are
// merged into one, and a failed one is tried again. The destructor blocks to store what still waits. Thread-safe.
class Writer {
 public:
  // Called on the writer's thread.
  using Stored = std::function<void(const Result<>&)>;

  // `on_status` gets the result of the first write, and of every write that changes between failure and success.
  Writer(Ledger ledger, Stored on_status);

  // Never blocks. Each callback in `when_stored` is told whether this commit reached the disk.
  void submit(Commit commit, std::vector<Stored> when_stored);

 private:
  enum class DiskState : uint8_t { kUntried, kWorking, kFailing };

  struct Pending {
    Commit commit;
    std::vector<Stored> callbacks;
  };

  void run();
  std::optional<Pending> take_pending();
  Duration store(Pending pending);
  void pause(Duration length);
  bool has_callbacks_waiting();

  // Only the writer's thread uses these.
  Ledger ledger_;
  Stored on_status_;
  DiskState disk_state_ = DiskState::kUntried;

  std::mutex mutex_;
  std::optional<Pending> pending_;  // guarded by mutex_
  os::Worker worker_;
};

}  // namespace gpuwitness::ledger
