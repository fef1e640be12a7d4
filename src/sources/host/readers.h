// The readers of the host that keep nothing between calls. `root` is the host root. They read only sysfs, procfs
// and a few local files, and any thread may call them.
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
// Fills in the load, the available memory and the open files. `host.machine` must be set.
void read_pressure(const std::string& root, HostSnapshot& host);
// Of each device in `bus`, and of the bridges above it.
std::vector<PcieErrors> read_pcie_errors(const std::string& root, const std::vector<BusDevice>& bus);
// The InfiniBand and RoCE ports.
std::vector<Port> read_ports(const std::string& root);
// The kernel modules, libraries and sockets that GPU jobs depend on.
std::vector<Part> read_parts(const gpu::Options& options, bool has_ports);
// From Fabric Manager's configuration file, which lies with the driver.
FabricMode read_fabric_mode(const gpu::Options& options);

}  // namespace gpuwitness::host
