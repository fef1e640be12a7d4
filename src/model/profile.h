#pragma once

#include <optional>
#include <string>

namespace gpuwitness {

// What a node was qualified with. A difference from it is an incident. A field that is empty or absent is not known,
// and so not checked.
struct Profile {
  std::string device_name;
  std::string driver_version;
  std::string compute_capability;
  std::optional<int> memory_mib;
  std::optional<int> gpu_count;
  // Only `calibrate` writes these two.
  std::optional<double> power_limit_watts;
  std::string power_mode;
};

}  // namespace gpuwitness
