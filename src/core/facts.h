// Everything that health can be told.
#pragma once

#include <string>
#include <variant>

#include "core/event.h"
#include "core/snapshot.h"

namespace gpuwitness {

// The boot that the node is in. Repeating it changes nothing.
struct Boot {
  std::string id;
};

// Every record that was in the kernel log at uptime `through` has been delivered.
struct LogEnd {
  Duration through{};
};

struct LogUnreadable {
  std::string problem;
  std::string remedy;
};

// The kernel overwrote records before they were read.
struct RecordsLost {
  uint64_t count = 0;
};

// Whether the ledger can be written; `problem` is empty if it can.
struct LedgerStatus {
  std::string problem;
};

// Closes the open incidents that match every selector given.
struct SetHealthy {
  std::string gpu;  // index, UUID or address
  std::string incident;
  std::string component;  // a kind
  bool all = false;
  std::string note;
};

struct StartDrill {
  std::string gpu;
  int xid = 119;
  Duration length = 10min;
};

// Stops observation for a while; a length of zero resumes it.
struct Pause {
  Duration length{};
};

// Nothing happened, but time has passed.
struct Tick {};

using Fact = std::variant<Tick, Boot, KernelEvent, LogEnd, LogUnreadable, RecordsLost, Snapshot, LedgerStatus,
                          SetHealthy, StartDrill, Pause>;

}  // namespace gpuwitness
