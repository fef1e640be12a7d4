// What health remembers. Only health changes it; the ledger stores all but the `live` parts.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "catalog/policy.h"
#include "model/device.h"
#include "model/event.h"
#include "model/host.h"
#include "model/incident.h"
#include "model/layout.h"
#include "model/reading.h"

namespace gpuwitness::health {

// Which row of the closing rules applies to an incident.
enum class Closing : uint8_t { kFatal, kWarning, kCondition, kDrill };
constexpr auto names_of(Closing) { return name_list("fatal", "warning", "condition", "drill"); }

struct OpenIncident : Incident {
  Closing closing = Closing::kFatal;
  Action first_action = Action::kNone;  // before escalation
  Symptom symptom = Symptom::kNone;
  std::string boot;  // of its latest event
  // Something that may have repaired it. It counts once the device answers after `repair_at`.
  std::optional<ClosedBy> repair;
  Duration repair_at{};
  uint64_t kernel_time_us = 0;  // of its latest line, where the log shows it
  Duration quiet_since{};
  Duration drill_ends{};
  bool demand_logged = false;    // an Xid 154 asked for a recovery while it was open
  bool demand_observed = false;  // nvidia-smi has shown such a demand since its latest event
  bool before_install = false;   // all its lines are older than the agent's first start, and nothing has confirmed them
  bool card_confirmed = false;   // `uuid` is the driver's word from that boot, not a memory
  // A condition ends only on an observation of the readings that showed it.
  std::vector<Field> evidence_fields;
  bool only_alerts = false;                      // a condition that is no ground for withdrawing the GPU
  std::optional<std::vector<int>> switch_links;  // the only ones that an SXid is about; absent: the whole switch
  std::string notice_list;           // the vendor's list whose whole content decides whether a notice stands
  Duration takes_workloads_until{};  // not stored
};

// For how long a GPU's readings have not moved. Times are uptimes.
struct Stillness {
  struct Vitals {
    double power = 0;
    double temperature = 0;
    double clock = 0;
    std::optional<double> utilization;
  };

  Vitals vitals;
  std::optional<Duration> since;       // absent while they cannot be read
  int observations = 0;                // that have shown these values, counted up to three
  bool moved = false;                  // in the latest observation
  std::optional<Duration> work_since;  // since when a pod or process has been on the GPU
};

// A place for a GPU, and the card last seen in it.
struct Slot {
  Pci pci;
  std::optional<int> index;  // its lasting number; see health/numbering.h
  std::string uuid;
  std::string model;
  std::string serial;
  bool log_only = false;     // only the kernel log has named it
  bool seen_on_bus = false;  // sysfs has shown it, so its absence there means something
  bool passed_through = false;
  std::optional<Time> retired;
  bool given_up = false;           // by set-healthy; it stays so through the boot in which a GPU is there again
  bool gave_vitals = false;        // this card has shown a power, temperature, clock or memory reading
  std::vector<std::string> modes;  // the driver version, MIG and ECC mode, on which its set of readings depends
  // The best that this card has shown in this slot. Slots wired narrow and links left uncabled are no fault.
  double best_pcie_width = 0;
  double best_nvlinks = 0;
  std::optional<double> accepted_nvlinks;  // by set-healthy, although its peers have more
  Layout layout;
  std::vector<Pci> bridges;  // the PCIe ports above it

  struct ThisBoot {
    bool seen = false;
    bool answered = false;
    bool silent = false;                  // it has missed the last three observations or more
    std::optional<int> nvidia_smi_index;  // as last seen
    bool card_confirmed = false;
    std::string logged_uuid;  // the log names the card only once, and often before the driver does
    bool recovery_demanded = false;
    std::vector<Field> given;        // the readings that it has given, in order
    double accepted_ecc_errors = 0;  // by set-healthy
    std::vector<Workload> workloads;
  } this_boot;

  struct Live {
    std::optional<Duration> answered_at;  // the start of the latest observation, if it answered that
    bool on_bus = false;
    bool all_ones = false;
    bool exempt = false;          // nvidia-smi is not expected to list it
    int left_out = 0;             // observations in a row in which others answered and it did not
    int failures = 0;             // observations in a row without its readings
    int hangs = 0;                // of those, the ones in which it was asked and hung
    int hangs_alone = 0;          // of those, the latest in a row in which others answered
    std::string problem;          // why it gave none
    std::optional<Time> read_at;  // when `readings` were taken
    Time missed_at{};
    Readings readings = Readings::unavailable("not observed yet");
    std::vector<Process> processes;
    Stillness stillness;
    std::vector<std::pair<Workload, Duration>> departed;  // lately, and when; until others have it to themselves
    int unheld_with_memory = 0;                           // observations in a row
  } live;
};

// A fatal code on a card in one boot; several make the card a case for inspection.
struct PastFault {
  EventKey key;
  std::string uuid;
  std::string boot;
  Time at{};
};

// The driver's word that it has left a card alone. The next observation decides whether that is a fault.
struct Refusal {
  Symptom symptom = Symptom::kNone;
  std::string line;
  uint64_t origin = 0;
  Time at{};
  bool before_install = false;
};

// The latest line of an incident that has closed in this boot.
struct SettledLine {
  uint64_t kernel_time_us = 0;  // zero where the log did not show it
  Time at{};
};

// How one sign of wear has grown lately.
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

// Something of the host that has been seen at work.
struct Expected {
  Check check = Check::kCpu;
  std::optional<Pci> pci;
  std::string subject;
  std::string label;  // for people
  double best = 0;
};

// How long a condition that must last has shown.
struct Streak {
  int observations = 0;
  Duration since{};
  std::optional<Check> check;
};

struct State {
  std::string boot;
  bool installed = false;   // the lines from before the first start have been read
  bool is_new = false;      // this ledger began empty, and has not been told of InheritedFaults yet
  std::vector<Slot> slots;  // by address
  std::map<Pci, Refusal> refusals;
  std::map<EventKey, SettledLine> settled;
  size_t gpus_before_boot = 0;
  std::vector<OpenIncident> open;
  uint64_t incidents_opened = 0;
  std::vector<PastFault> past_faults;
  std::vector<DeviceRecord> devices;
  std::vector<std::string> accepted_notices;  // closed by set-healthy
  catalog::RepeatWindows repeats;
  std::map<EventKey, uint64_t> event_counts;
  uint64_t records_lost = 0;
  int failures = 0;  // observations in a row in which no GPU answered
  std::optional<Duration> driver_silent_since;
  std::optional<Duration> paused_until;

  struct Host {
    std::map<std::string, Expected> expected;
    std::map<std::string, Duration> risen_at;  // when a counter last rose too fast, in this boot
  } host;

  struct Live {
    std::optional<Duration> log_through;  // the log has been read up to this uptime
    std::string log_problem;
    std::optional<Duration> observed_at;  // the end of the latest observation
    bool has_bus = false;
    size_t gpus_on_bus = 0;
    std::vector<Pci> switches;
    Duration fresh_until{};
    std::map<std::pair<EventKey, std::string>, Streak> streaks;  // by kind, address and subject
    bool paused = false;                                         // observation has in fact stopped
    bool driver_answers = false;
    std::string driver_problem;
    std::string ledger_problem;
    std::map<std::string, std::string> source_problems;  // by name
    std::optional<std::vector<Allocation>> allocations;
    bool allocations_complete = false;
    std::shared_ptr<const HostSnapshot> host;
    std::set<Check> supported;
    std::map<std::string, std::deque<std::pair<Duration, double>>> counts;  // the recent values of each counter
    struct PortHistory {
      bool was_up = false;
      bool has_been_up = false;
      double seen_downs = 0;
    };
    std::map<std::string, PortHistory> ports;
  } live;
};

}  // namespace gpuwitness::health
