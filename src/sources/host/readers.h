// The readers of the host that keep nothing between calls. `root` is the host root.
#pragma once

#include <string>
#include <vector>

#include "model/host.h"
#include "model/snapshot.h"
#include "sources/gpu/options.h"

namespace gpuwitness::host {

// Lower ids are root's and the services'.
constexpr uint32_t kFirstLoginUid = 1000;

Machine read_machine(const std::string& root);
// Load, memory and open files.
void read_pressure(const std::string& root, HostSnapshot& host);
// Of each device in `bus`, and of the bridges above it.
std::vector<PcieErrors> read_pcie_errors(const std::string& root, const std::vector<BusDevice>& bus);
std::vector<Port> read_ports(const std::string& root);
std::vector<Part> read_parts(const gpu::Options& options, bool has_ports);

}  // namespace gpuwitness::host
