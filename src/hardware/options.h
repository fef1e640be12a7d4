#pragma once

#include <string>

#include "core/time.h"

namespace gpuwitness::hardware {

struct Options {
  std::string host_root = "/";
  std::string nvidia_smi;     // empty: look for it
  std::string driver_root;    // empty: PATH, then the GPU Operator's
  bool probe = true;          // whether subprocesses may run
  bool reads_layout = false;  // what tells which GPU a scheduler means
  bool reads_paths = false;   // how the GPUs are wired to each other
  Duration interval = 15s;
  Duration timeout = 10s;
};

}  // namespace gpuwitness::hardware
