// What health remembers about one GPU. The ledger stores all of it but `live`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "health/check_memory.h"
#include "model/layout.h"
#include "model/reading.h"
#include "model/workload.h"

namespace gpuwitness::health {

// How far the agent has got with a GPU in this boot.
enum class Contact : uint8_t {
  kNotSeen,    // it is known only from an earlier boot
  kSeen,       // sysfs, nvidia-smi or the kernel log has named it, and it has never answered
  kAnswering,  // it has answered, and has missed fewer than three observations since
  kSilent,     // it has answered, and has then missed three or more in a row
};

// Whether a GPU is expected at this address.
enum class Occupancy : uint8_t {
  kExpected,
  kRetired,   // its device has moved to another address, or there never was one. The slot is forgotten a day later
  kGivenUp,   // an operator has accepted, with set-healthy, that its GPU is missing. The slot is kept
  kRefilled,  // it was given up, and a GPU is there again. The next boot makes it kExpected
};

// What the latest look at sysfs showed.
enum class BusPresence : uint8_t {
  kAbsent,  // also where there is no sysfs
  kPresent,
  kAllOnes,  // it is listed, and its configuration space reads 0xff: it has fallen off the bus
};

// Whose word it is that there is a GPU at this address.
enum class Discovery : uint8_t { kHardware, kKernelLogOnly };

// How sure a UUID is. Devices can be swapped between two boots, and the kernel log is read before the driver answers.
enum class Identity : uint8_t {
  kAssumed,    // from the kernel log, or remembered from an earlier boot
  kConfirmed,  // the driver has given it in the same boot
};

// Observations in a row in which a GPU has failed in some way. Each stops at kInARow.
struct Misses {
  int unread = 0;      // it gave no readings, for whatever reason
  int left_out = 0;    // nvidia-smi answered for other GPUs, and did not list this one
  int hung = 0;        // nvidia-smi was asked about it, and hung
  int hung_alone = 0;  // likewise, while other GPUs answered
};

// A PCI address at which a GPU has been seen, and the device that was last there.
struct Slot {
  Pci pci;
  std::optional<int> index;  // its number in every output; see inventory/numbering.h
  Discovery discovery = Discovery::kHardware;
  Occupancy occupancy = Occupancy::kExpected;
  Time retired_at{};         // if is_retired()
  bool seen_on_bus = false;  // sysfs has shown it, so its absence there means something
  bool passed_through = false;
  std::vector<Pci> bridges;  // the PCIe ports above it

  // The device.
  std::string uuid;
  std::string model;
  std::string serial;
  bool gave_vitals = false;        // it has shown a power, temperature, clock or memory reading
  std::vector<std::string> modes;  // the driver version, MIG mode and ECC mode, which decide what readings it has
  Layout layout;
  StoredNumbers numbers;

  struct ThisBoot {
    Contact contact = Contact::kNotSeen;
    Identity identity = Identity::kAssumed;
    std::optional<int> nvidia_smi_index;  // as last seen
    std::string logged_uuid;              // the kernel log names the device once, and often before the driver does
    bool recovery_demanded = false;       // nvidia-smi asks for a reset or a reboot
    std::vector<Field> given;             // the readings that it has given
    std::vector<Workload> workloads;
    StoredNumbers numbers;
  } this_boot;

  struct Live {
    BusPresence bus = BusPresence::kAbsent;
    bool exempt = false;                  // nvidia-smi is not expected to list it
    std::optional<Duration> answered_at;  // the uptime at which the latest observation began, if it answered that one
    Misses misses;
    std::string problem;          // why it gave no readings
    std::optional<Time> read_at;  // when `readings` were taken
    Time missed_at{};
    Readings readings = Readings::unavailable("not observed yet");
    std::vector<Process> processes;
    std::vector<std::pair<Workload, Duration>> departed;  // workloads that have left it lately, with the uptime
    int leftover_observations = 0;                        // in a row, with memory in use and no workload
    CheckMemory memory;
  } live;

  bool is_retired() const { return occupancy == Occupancy::kRetired || occupancy == Occupancy::kGivenUp; }
  bool is_log_only() const { return discovery == Discovery::kKernelLogOnly; }
  // Whether the checks look at it: hardware has shown it, and it is still expected.
  bool is_checked() const { return !is_retired() && !is_log_only(); }
  bool is_on_bus() const { return live.bus != BusPresence::kAbsent; }
  bool is_answering() const { return this_boot.contact == Contact::kAnswering; }
  bool was_seen_this_boot() const { return this_boot.contact != Contact::kNotSeen; }
  bool has_answered_this_boot() const { return is_answering() || this_boot.contact == Contact::kSilent; }

  void mark_seen();
  // No GPU is expected here from `now` on.
  void retire(Time now);
  // A GPU is here again.
  void reinstate();

  std::optional<double> recall(const StoredNumber& number) const;
  void remember(const StoredNumber& number, std::optional<double> value);
};

}  // namespace gpuwitness::health
