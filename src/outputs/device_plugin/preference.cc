#include "outputs/device_plugin/preference.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/text.h"

namespace gpuwitness::device_plugin {
namespace {

using Devices = std::vector<const Device*>;

// Any NVLink beats any PCIe path. Where all GPUs are linked alike, as behind NVSwitches, the NUMA node decides.
int closeness(const OfferedGpu& a, const OfferedGpu& b) {
  constexpr std::pair<std::string_view, int> kPcie[] = {{"PIX", 50}, {"PXB", 40}, {"PHB", 30}, {"NODE", 20}};
  int score = a.numa_node && a.numa_node == b.numa_node ? 15 : 0;
  const auto found = a.paths.find(b.pci);
  std::string_view path = found == a.paths.end() ? std::string_view() : found->second;
  if (consume(path, "NV")) return score + 100 * parse_integer<uint8_t>(path).value_or(1);
  for (const auto& [word, points] : kPcie) score += path == word ? points : 0;
  return score;
}

int closeness(const Resource& resource, const Device* device, const Devices& others) {
  int sum = 0;
  for (const Device* other : others) {
    if (other != device) sum += closeness(resource.gpus[device->gpu], resource.gpus[other->gpu]);
  }
  return sum;
}

// Moves the best of `free` to `chosen`, again and again. A higher rank is better.
template <class Rank>
void grow(Devices& chosen, Devices& free, size_t size, const Rank& rank) {
  while (chosen.size() < size && !free.empty()) {
    const auto best = std::ranges::max_element(free, {}, rank);
    chosen.push_back(*best);
    free.erase(best);
  }
}

// Tries each GPU as the first. Of equally close sets it takes the one that tears the rest apart least.
Devices whole_gpus(const Resource& resource, const Devices& free, const Devices& required, size_t size) {
  const auto is_good = [&](const Device* one) { return !resource.gpus[one->gpu].last_choice; };
  Devices best = required;
  std::optional<std::tuple<std::ptrdiff_t, int, int>> best_rank;
  for (const Device* first : free) {
    Devices chosen = required;
    Devices rest = free;
    chosen.push_back(first);
    std::erase(rest, first);
    grow(chosen, rest, size,
         [&](const Device* one) { return std::pair(is_good(one), closeness(resource, one, chosen)); });
    int within = 0;
    int torn = 0;
    for (const Device* one : chosen) {
      within += closeness(resource, one, chosen);
      torn += closeness(resource, one, rest);
    }
    const std::tuple rank(std::ranges::count_if(chosen, is_good), within, -torn);
    if (rank > best_rank) std::tie(best, best_rank) = std::pair(chosen, rank);
  }
  return best;
}

// Replicas and MIG devices go to the GPU with the fewest in use, and a container gets no device twice if it can help
// it.
Devices spread(const Resource& resource, Devices free, Devices chosen, size_t size) {
  std::vector<int> in_use(resource.gpus.size());
  std::map<std::string_view, int> replicas_in_use;
  const auto count = [&](const Device& one, int change) {
    in_use[one.gpu] += change;
    replicas_in_use[one.uuid] += change;
  };
  for (const Device& one : resource.devices) count(one, 1);
  for (const Device* one : free) count(*one, -1);
  while (chosen.size() < size && !free.empty()) {
    std::set<std::string_view> has;
    for (const Device* one : chosen) has.insert(one->uuid);
    grow(chosen, free, chosen.size() + 1, [&](const Device* one) {
      return std::tuple(!has.contains(one->uuid), !resource.gpus[one->gpu].last_choice, -replicas_in_use[one->uuid],
                        -in_use[one->gpu]);
    });
    count(*chosen.back(), 1);
  }
  return chosen;
}

// The fullest GPU that still has room, which keeps large requests possible.
Devices pack(const Resource& resource, const Devices& free, Devices chosen, size_t size) {
  std::map<size_t, Devices> by_gpu;
  for (const Device* one : free) {
    if (chosen.empty() || chosen[0]->gpu == one->gpu) by_gpu[one->gpu].push_back(one);
  }
  std::erase_if(by_gpu, [&](const auto& entry) { return entry.second.size() + chosen.size() < size; });
  const auto best = std::ranges::min_element(by_gpu, {}, [&](const auto& entry) {
    return std::pair(resource.gpus[entry.first].last_choice, entry.second.size());
  });
  if (best != by_gpu.end()) std::copy_n(best->second.begin(), size - chosen.size(), std::back_inserter(chosen));
  return chosen;
}

}  // namespace

std::vector<std::string> prefer(const Resource& resource, const std::vector<std::string>& available,
                                const std::vector<std::string>& required, size_t size) {
  const std::set<std::string_view> may(available.begin(), available.end());
  const std::set<std::string_view> must(required.begin(), required.end());
  Devices free;
  Devices chosen;
  for (const Device& one : resource.devices) {
    if (must.contains(one.id)) {
      chosen.push_back(&one);
    } else if (one.healthy && may.contains(one.id)) {
      free.push_back(&one);
    }
  }
  if (chosen.size() < size) {
    const bool whole = resource.devices.size() == resource.gpus.size();
    chosen = resource.by_memory() ? pack(resource, free, chosen, size)
             : whole              ? whole_gpus(resource, free, chosen, size)
                                  : spread(resource, free, chosen, size);
  }
  std::vector<std::string> ids;
  ids.reserve(chosen.size());
  for (const Device* one : chosen) ids.push_back(one->id);
  return ids;
}

}  // namespace gpuwitness::device_plugin
