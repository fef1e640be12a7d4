#pragma once

#include <map>

#include "sources/gpu/driver_files.h"
#include "sources/gpu/nvidia_smi/gpu_query.h"
#include "sources/gpu/sysfs.h"

namespace gpuwitness::gpu {

// Learns each GPU's Layout. The calls for the wiring open every GPU, so it makes them once, and only while all
// answer together. Not thread-safe.
class LayoutReader {
 public:
  LayoutReader(const Options& options, os::Subprocess& subprocess) : options_(options), subprocess_(subprocess) {}

  // The MIG devices, and the paths to other GPUs and to switches.
  void ask(const SmiCommand& smi, Duration timeout, bool thorough, Snapshot& snapshot);
  // What needs no call.
  void add(const BusReader& bus, DriverFiles& driver_files, Snapshot& snapshot);

 private:
  struct Asked {
    std::string cards;  // with their boot and driver
    bool told = false;
  };

  void ask_mig(const SmiCommand& smi, Duration timeout, bool due, Snapshot& snapshot);

  const Options& options_;
  os::Subprocess& subprocess_;
  int round_ = 0;
  int mig_rests_until_ = 0;
  Asked paths_;
  Asked peers_;
  std::string modes_;
  std::map<std::string, Layout> fixed_;  // by boot, driver, address and card
};

}  // namespace gpuwitness::gpu
