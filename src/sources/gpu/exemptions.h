// Not every NVIDIA card on the bus is one that nvidia-smi should list here.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/snapshot.h"
#include "sources/gpu/driver_files.h"

namespace gpuwitness::gpu {

// Not thread-safe. It opens no device, and blocks only as DriverFiles::gpu_info() does.
class Exemptions {
 public:
  // Sets the exemption of each card in `snapshot.bus` that nvidia-smi has not listed. `roots` are the folders whose
  // dev/ may be the one that nvidia-smi sees, the likeliest first.
  void mark(const std::vector<std::string>& roots, DriverFiles& driver_files, Snapshot& snapshot);

 private:
  // A GPU stays in `not_given_` until the usable device files change, even if the GPUs that were given stop answering.
  std::set<int> usable_minors_;
  std::set<Pci> not_given_;
};

std::string_view to_string(BusDevice::Exemption exemption);

}  // namespace gpuwitness::gpu
