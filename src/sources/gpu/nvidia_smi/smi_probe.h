#pragma once

#include "sources/gpu/nvidia_smi/gpu_query.h"
#include "sources/gpu/nvidia_smi/layout_reader.h"
#include "sources/gpu/nvidia_smi/slow_readings.h"
#include "sources/gpu/probe.h"

namespace gpuwitness::gpu {

// Reads the GPUs by running nvidia-smi. A child process, unlike a call into the driver's library, can be abandoned when
// the driver hangs.
class SmiProbe : public GpuProbe {
 public:
  // `options` must outlive it. Waiting for nvidia-smi ends early when `cancel_fd` becomes readable.
  SmiProbe(const Options& options, int cancel_fd);

  void observe(bool thorough, Snapshot& snapshot) override;
  Duration timeout() const override { return main_query_.timeout(); }
  void forget_backoff() override { main_query_.forget_backoff(); }
  std::optional<std::string> device_root() const override { return device_root_; }

 private:
  const Options& options_;
  os::Subprocess subprocess_;
  GpuQuery main_query_;
  SlowReadings slow_readings_;
  LayoutReader layout_reader_;
  std::optional<std::string> device_root_;
};

}  // namespace gpuwitness::gpu
