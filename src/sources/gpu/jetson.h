// A Jetson's GPU is part of its processor: it has no PCI address before Thor, and nvidia-smi says little of it.
#pragma once

#include <string>

#include "model/snapshot.h"
#include "platform/os/subprocess.h"
#include "sources/gpu/options.h"

namespace gpuwitness::gpu {

// False if `line`, with a space at each end, is none of tegrastats's.
bool read_tegrastats(const std::string& line, Time at, Readings& readings);

// Empty on any other machine.
std::string jetson_model(const std::string& host_root);

// Adds the integrated GPU to `snapshot`, or completes what nvidia-smi said of it.
void observe_jetson(const std::string& model, const Options& options, os::Subprocess& subprocess, Snapshot& snapshot);

}  // namespace gpuwitness::gpu
