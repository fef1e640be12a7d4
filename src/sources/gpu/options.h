// What the operator has chosen about observing the GPUs and the host.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/enums.h"

namespace gpuwitness::gpu {

struct HostOptions {
  std::set<Check> skipped;
  std::vector<std::string> modules;    // kernel modules that must be loaded
  std::vector<std::string> libraries;  // that must be installed
  std::string kubelet_dir;
  std::string ipmitool;  // empty: the one on PATH, if the BMC's device can be opened

  bool checks(Check check) const { return !skipped.contains(check); }
};

struct Options {
  std::string host_root = "/";
  std::string nvidia_smi;      // empty: look for it
  std::string driver_root;     // empty: PATH, then the GPU Operator's
  bool probe = true;           // whether subprocesses may run
  bool reads_layout = false;   // NUMA nodes, device files and MIG devices, which a scheduler needs
  bool reads_paths = false;    // how the GPUs are wired to each other
  bool reads_extras = false;   // the readings that only other tools' metrics need
  bool reads_replays = false;  // the PCIe replay counter, read seldom; `reads_extras` includes it
  HostOptions host;
  Duration interval = 15s;
  Duration timeout = 10s;
};

}  // namespace gpuwitness::gpu
