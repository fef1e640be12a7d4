// What a scheduler must know of a GPU. Unlike readings, it is remembered while the GPU is silent.
#pragma once

#include <algorithm>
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

  void learn(const Layout& news) {
    if (news.numa_node) numa_node = news.numa_node;
    if (news.minor) minor = news.minor;
    if (news.memory_mib) memory_mib = news.memory_mib;
    if (news.mig_on) mig_on = news.mig_on;
    if (news.mig_devices || news.mig_on == false) mig_devices = news.mig_devices;
    if (!news.paths.empty()) paths = news.paths;
    if (!news.switch_links) return;
    // A link that is down is not listed, and those are the ones that matter.
    if (!switch_links) switch_links.emplace();
    for (const auto& [device, links] : *news.switch_links) {
      std::vector<int>& known = (*switch_links)[device];
      for (const int link : links) {
        if (std::ranges::count(known, link) == 0) known.push_back(link);
      }
    }
  }
};

}  // namespace gpuwitness
