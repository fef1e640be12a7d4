#pragma once

#include <map>

#include "hardware/driver_files.h"
#include "hardware/gpu_query.h"
#include "hardware/sysfs.h"

namespace gpuwitness::hardware {

// Learns each GPU's Layout. Its two calls open every GPU, so it makes them rarely, and only while all answer
// together. Not thread-safe.
class LayoutReader {
 public:
  LayoutReader(const Options& options, os::Subprocess& subprocess) : options_(options), subprocess_(subprocess) {}

  // The paths between the GPUs, and the MIG devices.
  void ask(const SmiCommand& smi, Duration timeout, bool thorough, Snapshot& snapshot);
  // What needs no call.
  void add(const BusReader& bus, DriverFiles& driver_files, Snapshot& snapshot);

 private:
  const Options& options_;
  os::Subprocess& subprocess_;
  int round_ = 0;
  std::string paths_of_;  // the boot, driver and cards for which the paths have been read
  std::string modes_;
  std::map<std::string, Layout> fixed_;  // by boot, driver, address and card
};

}  // namespace gpuwitness::hardware
