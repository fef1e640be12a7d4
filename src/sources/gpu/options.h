#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/enums.h"

namespace gpuwitness::gpu {

struct HostOptions {
  std::set<Check> skipped;
  std::vector<std::string> modules;  // required, as are:
  std::vector<std::string> libraries;
  std::string kubelet_dir;

  bool checks(Check check) const { return !skipped.contains(check); }
};

struct Options {
  std::string host_root = "/";
  std::string nvidia_smi;      // empty: look for it
  std::string driver_root;     // empty: PATH, then the GPU Operator's
  bool probe = true;           // whether subprocesses may run
  bool reads_layout = false;   // what tells which GPU a scheduler means
  bool reads_paths = false;    // how the GPUs are wired to each other
  bool reads_extras = false;   // the readings that only other tools' metrics need
  bool reads_replays = false;  // of PCIe packets, now and then, even without those
  HostOptions host;
  Duration interval = 15s;
  Duration timeout = 10s;
};

}  // namespace gpuwitness::gpu
