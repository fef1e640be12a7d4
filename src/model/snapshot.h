// What is observed of a node's GPUs at one time. Plain values: nothing here blocks, and any thread may use its own
// copy.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "model/layout.h"
#include "model/pci.h"
#include "model/reading.h"

namespace gpuwitness {

// An NVIDIA GPU or switch as sysfs shows it, which needs no driver.
struct BusDevice {
  // Why nvidia-smi is not expected to list it.
  enum class Exemption : uint8_t {
    kNone,
    kDisplayCard,  // a card for a screen, which NVIDIA's driver does not hold, beside GPUs of another model
    kExcluded,     // by the driver's parameter NVreg_ExcludedGpus
    kNotGiven,     // this container or job has no access to it
  };

  Pci pci;
  bool is_switch = false;
  std::string driver;     // empty if none is bound
  bool all_ones = false;  // its configuration space reads 0xff: it is off the bus
  Exemption exemption = Exemption::kNone;
  std::vector<Pci> bridges;  // the PCIe ports between it and the CPU
  std::string device_id;     // the same for cards of one model
  bool has_display_class = false;

  // Held for a virtual machine. Any other driver, such as nouveau, means that NVIDIA's failed to take it.
  bool passed_through() const { return contains(driver, "vfio") || driver == "pci-stub" || driver == "pciback"; }
};

constexpr auto names_of(BusDevice::Exemption) { return name_list("none", "display_card", "excluded", "not_given"); }

// What came of asking the driver about one GPU.
enum class ProbeStatus : uint8_t {
  kAnswered,
  kNeedsReset,  // the driver answered for it, to say that it needs a reset
  kLost,        // the driver cannot reach it
  kHung,        // the call did not return
  kNotAsked,    // backing off after a hang, passed through, or the probe is off
  kLeftOut,     // it is on the bus, and the driver did not list it
};
constexpr auto names_of(ProbeStatus) {
  return name_list("answered", "needs_reset", "lost", "hung", "not_asked", "left_out");
}

constexpr bool is_response(ProbeStatus status) {
  return status == ProbeStatus::kAnswered || status == ProbeStatus::kNeedsReset;
}

// One GPU in a snapshot.
struct GpuSnapshot {
  Pci pci;
  std::optional<int> index;
  std::string uuid;
  std::string model;
  std::string serial;
  ProbeStatus probe_status = ProbeStatus::kAnswered;
  std::string problem;  // the driver's words, unless it answered
  Readings readings;
  std::vector<Process> processes;
  Layout layout;  // as far as it was read this time

  bool responded() const { return is_response(probe_status); }
};

// Everything observed of the node at one time. A GPU that neither the driver nor the bus shows is not in `gpus`.
struct Snapshot {
  Time at{};
  Duration started{};  // the uptime before the bus or the driver was read
  std::string boot;
  std::optional<std::vector<BusDevice>> bus;  // absent where there is no sysfs
  std::vector<GpuSnapshot> gpus;
  std::string problem;                         // why the driver gave no answer at all
  ErrorCode problem_code = ErrorCode::kOther;  // the same for a program; a recording does not keep it
  std::vector<int> hung_indexes;               // of GPUs that hang before their address has been learnt
  std::vector<int> resting_indexes;            // of such GPUs that were not asked this time
  Duration took{};                             // the time that the driver needed for its answers
  bool one_by_one = false;                     // the call for all GPUs failed or took too long
  Duration valid_for = 1min;                   // if the next snapshot is later than this, the readings are stale
  bool extra = false;   // it was asked for between two regular ones, so it does not count toward "three in a row"
  bool paused = false;  // nothing was looked at, as the operator asked
  bool replay = false;  // it comes from a recording

  void set_problem(Error error) {
    problem = std::move(error.message);
    problem_code = error.code;
  }
  bool responded() const { return std::ranges::any_of(gpus, &GpuSnapshot::responded); }
  const GpuSnapshot* gpu_at(const std::optional<Pci>& pci) const {
    for (const GpuSnapshot& gpu : gpus) {
      if (gpu.pci == pci) return &gpu;
    }
    return nullptr;
  }
  // By address. They mostly are in order already, and sorting would still move each of these large values.
  void sort_gpus() {
    if (!std::ranges::is_sorted(gpus, {}, &GpuSnapshot::pci)) std::ranges::sort(gpus, {}, &GpuSnapshot::pci);
  }
};

// One line of a recording: a snapshot, and what the kernel logged since the one before.
struct Frame : Snapshot {
  int format = 1;
  std::vector<std::string> kernel_lines;
};

// A reading that differs between two snapshots. It changed at some time between theirs.
struct Change {
  Pci pci;
  std::string reading;  // a field's name, "uuid" or "answer"
  std::optional<Reading::Value> from;
  std::optional<Reading::Value> to;
  Reading::State from_state = Reading::State::kObserved;
  Reading::State to_state = Reading::State::kObserved;
  Time from_at{};
  Time to_at{};
};

// All that changed between two snapshots.
struct Difference {
  std::vector<Change> changes;
  bool replay = false;
};

}  // namespace gpuwitness
