#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/snapshot.h"

namespace gpuwitness::gpu {

// Finds NVIDIA GPUs and switches on the PCI bus by reading sysfs, so it does not block on a hung driver.
//
// Not thread-safe.
class BusReader {
 public:
  explicit BusReader(const std::string& host_root);

  // Whether to read each device's configuration space, which shows if it has fallen off the bus.
  enum class Depth : bool { kWithoutDevice, kWithDevice };

  // Nothing where there is no sysfs, or it cannot be read in full.
  std::optional<std::vector<BusDevice>> read(Depth depth = Depth::kWithDevice);
  // Adds what sysfs knows of the PCIe link of a GPU that is on the bus.
  void read_link(const Pci& pci, Time at, Readings& readings) const;
  std::optional<int> numa_node(const Pci& pci) const;

 private:
  // What never changes about a device; empty for one that is no NVIDIA GPU or switch.
  using Type = std::optional<BusDevice>;

  // Nothing if it cannot be read.
  std::optional<Type> type_of(const std::string& name) const;
  // Brings `types_` up to date with the folder's entries. False if this process has run out of descriptors or memory.
  bool learn_types(std::vector<std::string> names);

  std::string folder_;
  // A server has hundreds of devices, and what they are does not change.
  std::map<std::string, Type> types_;
  std::vector<std::string> known_listing_;  // the entries that `types_` covers in full, in the kernel's order
};

}  // namespace gpuwitness::gpu
