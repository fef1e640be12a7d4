#pragma once

#include <future>
#include <map>
#include <string>

#include "model/pci.h"

namespace gpuwitness::gpu {

// What /proc/driver/nvidia says. It still names a GPU that nvidia-smi cannot reach.
//
// Not thread-safe.
class DriverFiles {
 public:
  struct GpuInfo {
    std::string uuid;
    std::string model;
    std::optional<int> minor;
    bool excluded = false;  // by NVreg_ExcludedGpus
  };

  explicit DriverFiles(const std::string& host_root);

  // Empty unless the module is loaded.
  std::string version() const;
  // Whether there is a folder for the GPU.
  bool describes(const Pci& pci) const;
  // Each GPU's file is read once and on a thread of its own, as that can block on the driver's lock or log an error.
  // The first call waits for a quarter of a second at most. The result is empty until the read has ended.
  GpuInfo gpu_info(const Pci& pci);
  // Makes the next gpu_info() read the file again, as the GPU may have been replaced by then.
  void forget(const Pci& pci) { reads_.erase(pci); }

 private:
  std::string folder_;
  std::map<Pci, std::shared_future<GpuInfo>> reads_;
};

}  // namespace gpuwitness::gpu
