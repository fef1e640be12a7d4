// Everything that health can be told.
#pragma once

#include <string>
#include <variant>

#include "model/bmc.h"
#include "model/event.h"
#include "model/host.h"
#include "model/slurm_drain.h"
#include "model/snapshot.h"
#include "model/workload.h"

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
  enum class Source : uint8_t { kKmsg, kJournal, kFile, kPipe };

  std::string problem;
  Source source = Source::kKmsg;
};

// The kernel overwrote records before they were read.
struct RecordsLost {
  uint64_t count = 0;
};

// An earlier agent had a ledger here, and nothing of it could be read.
struct LedgerLost {};

// Whether the ledger can be written; `problem` is empty if it can.
struct LedgerStatus {
  std::string problem;
};

// Likewise for the outbox.
struct OutboxStatus {
  std::string problem;
};

// The faults that the Kubernetes Node's conditions showed when the agent started. They are all that is left of an
// earlier agent's incidents when its ledger is lost.
struct InheritedFaults {
  struct Fault {
    Action action = Action::kReboot;
    std::vector<Pci> gpus;  // empty: it is about the whole node
    std::string message;
  };

  std::vector<Fault> all;
};

// Whether a connection to a scheduler works; `problem` is empty if it does.
struct SourceStatus {
  std::string name;
  std::string problem;
};

// Every GPU that the scheduler has handed out.
struct Allocations {
  std::vector<Allocation> all;
  bool complete = true;  // otherwise the list is old or has gaps, and a GPU that is not in it may still be held

  bool operator==(const Allocations&) const = default;
};

// Closes the open incidents that match every selector given.
struct SetHealthy {
  std::string gpu;  // index, UUID or address
  std::string incident;
  bool all = false;
  std::string note;
  std::string by;  // who says so, by their own word
  // Any of these, for callers that have chosen from the report. An empty list matches nothing.
  std::optional<std::vector<std::string>> incident_ids;
};

// Says that someone has these incidents.
struct Acknowledge {
  SetHealthy incidents;  // chosen and annotated in the same way, and left open
  Duration length = 12h;
};

struct ReleaseGpus {
  std::string gpu;  // index, UUID or address
  bool all = false;
  std::string note;
  std::string by;
};

struct HoldGpus : ReleaseGpus {
  std::optional<Duration> length;
};

// What `gpuwitness verify` has proved.
struct LoadTest {
  struct Failure {
    Pci pci;
    std::string why;
  };

  Duration age{};  // how long ago it began
  std::vector<Pci> passed;
  std::vector<Failure> failed;
  bool only_copied = false;  // it has tried the links, and no arithmetic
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

// A warning from outside, or its withdrawal.
struct Notice {
  std::string id;
  std::string text;
  bool close = false;
  Health severity = Health::kDegraded;
  bool from_vendor = false;
  std::string list;  // the vendor's list that holds it, if that comes whole
};

struct Notices {
  std::vector<Notice> all;
  std::string whole_list;  // if set, a notice of that list that is not among these is withdrawn
  std::string source;  // the agent's source that fetched them, which shows it if they are refused; empty for a command
};

// Nothing happened, but time has passed.
struct Tick {};

using Fact =
    std::variant<Tick, Boot, KernelEvent, LogEnd, LogUnreadable, RecordsLost, Snapshot, LedgerLost, LedgerStatus,
                 OutboxStatus, InheritedFaults, HostSnapshot, BmcSnapshot, SourceStatus, Allocations, SetHealthy,
                 Acknowledge, HoldGpus, ReleaseGpus, LoadTest, StartDrill, Pause, Notices, SlurmDrain>;

}  // namespace gpuwitness
