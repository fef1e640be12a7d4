#pragma once

#include <optional>
#include <string>
#include <vector>

#include "health/state.h"
#include "model/log_position.h"
#include "model/report.h"
#include "platform/os/fd.h"
#include "platform/sqlite/database.h"

namespace gpuwitness::ledger {

// The ledger's size is bounded by these. Counts are part of the state, so dropping old rows never changes them.
constexpr size_t kClosedIncidentsKept = 1000;
constexpr size_t kEventsKept = 20000;
constexpr size_t kChangesKept = 20000;
// How many of the latest are loaded and served.
constexpr size_t kEventsShown = 100;
constexpr size_t kChangesShown = 1000;

// One transaction: the state, the position in the log that it reflects, and what became history since the last.
struct Commit {
  health::State state;
  LogPosition position;
  History past;
};

// The agent's memory on disk. Not thread-safe; every call can block.
class Ledger {
 public:
  struct Opened;

  // Locks the folder for this process. `machine` is the DMI product UUID, or empty if it is not known.
  // A damaged ledger, or another machine's, is set aside and never deleted.
  static Result<Opened> open(const std::string& folder, const std::string& machine);

  // For a replay. It locks the folder, but neither reads nor writes the ledger there.
  static Result<Opened> open_in_memory(const std::string& folder);

  // Writes `commit` in one transaction, unless it changes nothing.
  Result<> store(const Commit& commit);

 private:
  Ledger(os::Fd lock, sqlite::Database database) : lock_(std::move(lock)), database_(std::move(database)) {}

  os::Fd lock_;
  sqlite::Database database_;
  std::string machine_;
  std::string stored_state_;  // the image of the state on disk; empty until the first write to this file
  LogPosition stored_position_;
};

struct Ledger::Opened {
  Ledger ledger;
  Commit stored;
  std::string notice;  // for the operator, if a ledger was set aside or lost
  bool is_lost = false;
};

}  // namespace gpuwitness::ledger
