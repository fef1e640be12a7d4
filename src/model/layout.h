// What a scheduler must know of a GPU. Unlike readings, it is remembered while the GPU is silent.
// Plain values: nothing here blocks, and any thread may use its own copy.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/pci.h"

namespace gpuwitness {

struct MigDevice {
  int index = 0;
  std::string uuid;
  std::string profile;  // "1g.10gb"
};

// What is absent has not been learnt.
struct Layout {
  std::optional<int> numa_node;
  std::optional<int> minor;  // of /dev/nvidiaN, which is not the index
  std::optional<int> memory_mib;
  std::optional<bool> mig_on;
  std::optional<std::vector<MigDevice>> mig_devices;
  std::map<Pci, std::string> paths;  // to the other GPUs, in the words of nvidia-smi topo: NV18, PIX, SYS ...
  std::optional<std::map<Pci, std::vector<int>>> switch_links;  // the links of each NVSwitch that lead to it

  // Adds what `update` knows, and keeps the rest.
  void learn(const Layout& update);
};

}  // namespace gpuwitness
