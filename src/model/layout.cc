#include "model/layout.h"

#include <algorithm>

namespace gpuwitness {
namespace {

using SwitchLinks = std::map<Pci, std::vector<int>>;

// The driver does not list a link that is down, and those are the ones that matter. So no link is ever forgotten.
void merge_switch_links(const SwitchLinks& listed, SwitchLinks& known) {
  for (const auto& [device, links] : listed) {
    std::vector<int>& known_links = known[device];
    for (const int link : links) {
      if (std::ranges::count(known_links, link) == 0) known_links.push_back(link);
    }
  }
}

}  // namespace

void Layout::learn(const Layout& update) {
  if (update.numa_node) numa_node = update.numa_node;
  if (update.minor) minor = update.minor;
  if (update.memory_mib) memory_mib = update.memory_mib;
  if (update.mig_on.has_value()) mig_on = update.mig_on;
  const bool mig_is_known_off = !update.mig_on.value_or(true);
  if (update.mig_devices || mig_is_known_off) mig_devices = update.mig_devices;
  if (!update.paths.empty()) paths = update.paths;
  if (update.switch_links) {
    if (!switch_links) switch_links.emplace();
    merge_switch_links(*update.switch_links, *switch_links);
  }
}

}  // namespace gpuwitness
