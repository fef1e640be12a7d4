// A Jetson's GPU is part of its processor: it has no PCI address before Thor, and nvidia-smi says little about it.
#pragma once

#include <string>

#include "platform/os/subprocess.h"
#include "sources/gpu/options.h"
#include "sources/gpu/probe.h"

namespace gpuwitness::gpu {

// The board's name; empty on any machine that is no Jetson.
std::string jetson_model(const std::string& host_root);

// Fills the readings that are not observed yet from one line of tegrastats, which must have a space added at each end.
// False if it is no such line.
bool read_tegrastats(const std::string& line, Time at, Readings& readings);

// Adds the integrated GPU to a snapshot, or completes what nvidia-smi said about it, from tegrastats and nvpmodel's
// files. With Options::probe off it reads only the files.
class JetsonProbe : public GpuProbe {
 public:
  // `options` must outlive it. Waiting for tegrastats ends early when `cancel_fd` becomes readable.
  JetsonProbe(std::string model, const Options& options, int cancel_fd)
      : model_(std::move(model)), options_(options), subprocess_(cancel_fd) {}

  void observe(bool thorough, Snapshot& snapshot) override;
  Duration timeout() const override { return options_.timeout; }

 private:
  Result<> run_tegrastats(Readings& readings);

  std::string model_;
  const Options& options_;
  os::Subprocess subprocess_;
};

}  // namespace gpuwitness::gpu
