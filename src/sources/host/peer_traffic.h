// The settings of the PCIe bus that slow or block direct traffic between GPUs.
#pragma once

#include <string>
#include <vector>

#include "model/snapshot.h"

namespace gpuwitness::host {

struct PeerTrafficSettings {
  std::vector<Pci> redirecting_ports;  // of PCIe switches above GPUs, whose ACS sends peer traffic up to the CPU
  std::vector<Pci> translated_gpus;    // whose every access the IOMMU translates
};

// Finds nothing with a single GPU or in a virtual machine, and ACS only as root. It reads only; thread-safe.
PeerTrafficSettings read_peer_traffic_settings(const std::string& root, const std::vector<BusDevice>& bus);

}  // namespace gpuwitness::host
