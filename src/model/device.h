#pragma once

#include <string>
#include <vector>

#include "base/time.h"
#include "model/pci.h"

namespace gpuwitness {

// A GPU as a piece of hardware, wherever it has sat in this node.
struct GpuDevice {
  struct Place {
    Pci pci;
    Time since{};
  };

  std::string uuid;
  std::string serial;
  std::string model;
  std::vector<Place> places;  // oldest first
};

}  // namespace gpuwitness
