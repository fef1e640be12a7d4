#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/pci.h"
#include "core/reading.h"

namespace gpuwitness {

// An NVIDIA GPU or switch as sysfs shows it, which needs no driver.
struct BusDevice {
  Pci pci;
  bool is_switch = false;
  std::string driver;     // empty if none is bound
  bool all_ones = false;  // its configuration space reads 0xff: it is off the bus

  // Bound to vfio-pci or another driver that nvidia-smi cannot see through.
  bool passed_through() const { return !driver.empty() && !driver.starts_with("nvidia"); }
};

// What came of asking the driver about one GPU.
enum class Answer : uint8_t {
  kAnswered,
  kNeedsReset,  // the driver answered for it, to say that it needs a reset
  kLost,        // the driver cannot reach it
  kHung,        // the call did not return
  kNotAsked,    // backing off after a hang
};
constexpr auto names_of(Answer) { return name_list("answered", "needs_reset", "lost", "hung", "not_asked"); }

struct GpuSnapshot {
  Pci pci;
  std::optional<int> index;
  std::string uuid;
  std::string model;
  std::string serial;
  Answer answer = Answer::kAnswered;
  std::string problem;  // the driver's words, unless it answered
  Readings readings;
};

// Everything observed of the node at one time. A GPU that the driver left out is not in `gpus`.
struct Snapshot {
  Time at{};
  Duration started{};  // the uptime before the first question was asked
  std::string boot;
  std::optional<std::vector<BusDevice>> bus;  // absent where there is no sysfs
  std::vector<GpuSnapshot> gpus;
  std::string problem;  // why the driver gave no answer at all
};

}  // namespace gpuwitness
