#pragma once

#include <optional>
#include <string>

#include "model/snapshot.h"

namespace gpuwitness::gpu {

// The address given to a GPU that is part of the processor and has none, as on a Jetson.
constexpr Pci kIntegratedGpu{};

// One way to read GPUs, such as nvidia-smi or a Jetson's own tools. Observer runs its probes in turn on one snapshot.
//
// A probe only reads, and gives up on a hung driver after timeout(). It stores readings with Readings::set(), which
// turns the driver's words into enums, so nothing behind it depends on a tool's spelling.
//
// One thread at a time may use it.
class GpuProbe {
 public:
  virtual ~GpuProbe() = default;

  // Adds GPUs to `snapshot`, or completes those that an earlier probe added. `snapshot.bus` and `snapshot.boot` are
  // filled already. A failure goes into the snapshot, as a ProbeStatus or a `problem`. `thorough` also reads what is
  // otherwise read only now and then. Blocks for up to a few timeouts.
  virtual void observe(bool thorough, Snapshot& snapshot) = 0;

  // How long it waits for one answer. That can exceed Options::timeout on a node that has proved slow.
  virtual Duration timeout() const = 0;

  // Makes the next observe() ask even the GPUs that it would leave alone after a hang.
  virtual void forget_backoff() {}

  // The root folder whose dev/ the latest observe() reached the GPUs through; nothing if it used none.
  virtual std::optional<std::string> device_root() const { return std::nullopt; }
};

}  // namespace gpuwitness::gpu
