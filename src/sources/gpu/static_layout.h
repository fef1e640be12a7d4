#pragma once

#include <map>
#include <string>

#include "sources/gpu/driver_files.h"
#include "sources/gpu/options.h"
#include "sources/gpu/sysfs.h"

namespace gpuwitness::gpu {

// Changes with the boot, the driver, the address or the card. What is known of a GPU's Layout holds until it does.
std::string layout_identity(const Snapshot& snapshot, const GpuSnapshot& gpu);

// Fills in the parts of each GPU's Layout that need no call to the driver: they come from files or from its readings.
//
// Not thread-safe.
class StaticLayout {
 public:
  explicit StaticLayout(const Options& options) : options_(options) {}

  // Blocks only as DriverFiles::gpu_info() does.
  void add(const BusReader& bus, DriverFiles& driver_files, Snapshot& snapshot);

 private:
  const Options& options_;
  std::map<std::string, Layout> from_files_;  // by layout_identity()
};

}  // namespace gpuwitness::gpu
