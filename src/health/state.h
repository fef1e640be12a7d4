// All that health remembers. Only health changes it. The ledger stores it, but for the parts named `live`.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "catalog/policy.h"
#include "health/open_incident.h"
#include "health/slot.h"
#include "model/device.h"
#include "model/event.h"
#include "model/host.h"
#include "model/slurm_drain.h"

namespace gpuwitness::health {

// A fatal code on one device in one boot; see events/escalation.h.
struct PastFault {
  EventKey key;
  std::string uuid;
  std::string boot;
  Time at{};
};

// A kernel line that says that the driver has left a device alone; see events/refusals.h.
struct Refusal {
  Symptom symptom = Symptom::kNone;
  std::string line;
  uint64_t origin = 0;
  Time at{};
  bool before_install = false;
};

// The latest line of an incident that has closed in this boot. Reading the log again must not reopen the incident.
struct SettledLine {
  uint64_t kernel_time_us = 0;  // zero where the log did not show it
  Time at{};
};

// How one sign of wear has grown lately; see gpu_checks/wear.h.
struct Tally {
  struct Step {
    Time at{};
    double count = 0;
    std::string by;  // a job or an incident, which counts once
  };

  std::optional<double> last;  // the counter's value
  std::vector<Step> steps;
};

struct DeviceRecord : GpuDevice {
  std::map<Wear, Tally> tallies;
};

// A port, switch, disk or program that a check of the host has seen at work, and so expects to work.
struct Expected {
  Check check = Check::kCpu;
  std::optional<Pci> pci;
  std::string subject;
  std::string label;  // for people
  double best = 0;    // such as a port's highest rate
};

// A fault that a check has found, and that has not lasted long enough yet to open an incident.
struct PendingFault {
  int observations = 0;  // in a row
  Duration since{};      // an uptime
  std::optional<Check> check;
};

// A GPU that has been repaired, and has not worked since; see load_tests.h.
struct Untested {
  Time since{};
  std::string incident;  // the id of the one that closed
};

// Names a condition. There is at most one open incident for each.
struct ConditionKey {
  Kind kind = Kind::kXid;
  std::optional<Pci> pci;
  std::string subject;

  auto operator<=>(const ConditionKey&) const = default;
};

struct State {
  std::string boot;
  bool installed = false;   // the kernel lines from before the agent's first start have been read
  bool is_new = false;      // the ledger began empty, and InheritedFaults has not arrived yet
  std::vector<Slot> slots;  // in order of address
  size_t gpus_before_boot = 0;
  std::vector<DeviceRecord> devices;

  std::vector<OpenIncident> open;
  uint64_t incidents_opened = 0;
  std::vector<std::string> accepted_notices;  // the ids of those that set-healthy has closed
  std::vector<Hold> holds;
  // From `hold --all` until `release --all`, the ids of the holds that it made.
  std::optional<std::vector<std::string>> node_hold_ids;
  std::vector<Hold> ended_holds;
  std::map<Pci, Untested> untested;
  SlurmDrain slurm_drain;

  // From the kernel log.
  std::map<Pci, Refusal> refusals;
  std::map<EventKey, SettledLine> settled;
  std::vector<PastFault> past_faults;
  catalog::RepeatWindows repeats;
  std::map<EventKey, uint64_t> event_counts;
  uint64_t records_lost = 0;

  // From observation. Times are uptimes.
  int failures = 0;  // observations in a row in which no GPU answered
  std::optional<Duration> driver_silent_since;
  std::optional<Duration> paused_until;

  // What the checks of the host store, through HostView.
  struct Host {
    std::map<std::string, Expected> expected;
    std::map<std::string, std::string> accepted;  // the reason of each fault that set-healthy has closed
    std::map<std::string, Duration> risen_at;     // when a counter last rose too fast, in this boot
  } host;

  struct Live {
    std::optional<Duration> log_through;  // the kernel log has been read up to this uptime
    std::string log_problem;
    std::string ledger_problem;
    std::map<std::string, std::string> source_problems;  // by name

    std::optional<Duration> observed_at;  // the uptime at which the latest observation ended
    Duration fresh_until{};               // its readings are stale after this uptime
    bool paused = false;                  // observation has in fact stopped
    bool driver_answers = false;
    std::string driver_problem;
    bool has_bus = false;  // sysfs lists the PCI devices
    size_t gpus_on_bus = 0;
    std::vector<Pci> switches;
    std::map<ConditionKey, PendingFault> pending;

    std::optional<std::vector<Allocation>> allocations;
    bool allocations_complete = false;

    std::shared_ptr<const HostSnapshot> host;
    std::set<Check> supported;  // the checks of the host that could read what they need
    CheckMemory host_memory;
  } live;
};

}  // namespace gpuwitness::health
