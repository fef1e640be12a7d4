#include "outputs/device_plugin/preference.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/text.h"

namespace gpuwitness::device_plugin {
namespace {

using Devices = std::vector<const Device*>;

// Any NVLink beats any PCIe path. Where all GPUs are linked alike, as behind NVSwitches, the NUMA node decides.
int closeness(const ListedGpu& a, const ListedGpu& b) {
  constexpr std::pair<std::string_view, int> kPcie[] = {{"PIX", 50}, {"PXB", 40}, {"PHB", 30}, {"NODE", 20}};
  int score = a.numa_node && a.numa_node == b.numa_node ? 15 : 0;
  const auto found = a.paths.find(b.pci);
  const std::string_view path = found == a.paths.end() ? std::string_view() : found->second;
  if (path.starts_with("NV")) return score + 100 * parse_integer<uint8_t>(after(path, "NV")).value_or(1);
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

// Moves the device with the highest rank from `free` to `chosen`. `free` must not be empty.
template <class Rank>
void choose_best(Devices& chosen, Devices& free, const Rank& rank) {
  const auto best = std::ranges::max_element(free, {}, rank);
  chosen.push_back(*best);
  free.erase(best);
}

// For whole GPUs. It tries each as the first, and adds the closest ones to it. The best set has the most GPUs without
// trouble, then the closest links, then the fewest links to the GPUs that stay free.
Devices closest_gpus(const Resource& resource, const Devices& free, const Devices& required, size_t size) {
  const auto is_untroubled = [&](const Device* device) { return !resource.gpus[device->gpu].last_choice; };
  Devices best = required;
  std::optional<std::tuple<std::ptrdiff_t, int, int>> best_rank;
  for (const Device* first : free) {
    Devices chosen = required;
    Devices rest = free;
    chosen.push_back(first);
    std::erase(rest, first);
    while (chosen.size() < size && !rest.empty()) {
      choose_best(chosen, rest, [&](const Device* device) {
        return std::pair(is_untroubled(device), closeness(resource, device, chosen));
      });
    }
    int closeness_within = 0;
    int closeness_to_rest = 0;
    for (const Device* device : chosen) {
      closeness_within += closeness(resource, device, chosen);
      closeness_to_rest += closeness(resource, device, rest);
    }
    const std::tuple rank(std::ranges::count_if(chosen, is_untroubled), closeness_within, -closeness_to_rest);
    if (!best_rank || rank > *best_rank) {
      best = chosen;
      best_rank = rank;
    }
  }
  return best;
}

// For replicas and MIG devices. They come from the GPU with the fewest in use, and a container gets two replicas of the
// same device only if there is no other way.
Devices spread(const Resource& resource, Devices free, Devices chosen, size_t size) {
  std::vector<int> in_use_by_gpu(resource.gpus.size());
  std::map<std::string_view, int> in_use_by_uuid;
  const auto count = [&](const Device& device, int change) {
    in_use_by_gpu[device.gpu] += change;
    in_use_by_uuid[device.uuid] += change;
  };
  for (const Device& device : resource.devices) count(device, 1);
  for (const Device* device : free) count(*device, -1);
  while (chosen.size() < size && !free.empty()) {
    std::set<std::string_view> chosen_uuids;
    for (const Device* device : chosen) chosen_uuids.insert(device->uuid);
    choose_best(chosen, free, [&](const Device* device) {
      return std::tuple(!chosen_uuids.contains(device->uuid), !resource.gpus[device->gpu].last_choice,
                        -in_use_by_uuid[device->uuid], -in_use_by_gpu[device->gpu]);
    });
    count(*chosen.back(), 1);
  }
  return chosen;
}

// For units of memory. They all come from the fullest GPU that still has room, which keeps large requests possible.
Devices pack(const Resource& resource, const Devices& free, Devices chosen, size_t size) {
  std::map<size_t, Devices> by_gpu;
  for (const Device* device : free) {
    if (chosen.empty() || chosen[0]->gpu == device->gpu) by_gpu[device->gpu].push_back(device);
  }
  std::erase_if(by_gpu, [&](const auto& entry) { return entry.second.size() + chosen.size() < size; });
  const auto best = std::ranges::min_element(by_gpu, {}, [&](const auto& entry) {
    return std::pair(resource.gpus[entry.first].last_choice, entry.second.size());
  });
  if (best != by_gpu.end()) std::copy_n(best->second.begin(), size - chosen.size(), std::back_inserter(chosen));
  return chosen;
}

Devices choose(const Resource& resource, const Devices& free, const Devices& required, size_t size) {
  if (required.size() >= size) return required;
  if (resource.by_memory()) return pack(resource, free, required, size);
  const bool has_whole_gpus = resource.devices.size() == resource.gpus.size();
  return has_whole_gpus ? closest_gpus(resource, free, required, size) : spread(resource, free, required, size);
}

}  // namespace

std::vector<std::string> preferred_allocation(const Resource& resource, const std::vector<std::string>& available,
                                              const std::vector<std::string>& required, size_t size) {
  const std::set<std::string_view> available_ids(available.begin(), available.end());
  const std::set<std::string_view> required_ids(required.begin(), required.end());
  Devices free;
  Devices required_devices;
  for (const Device& device : resource.devices) {
    if (required_ids.contains(device.id)) {
      required_devices.push_back(&device);
    } else if (device.healthy && available_ids.contains(device.id)) {
      free.push_back(&device);
    }
  }
  const Devices chosen = choose(resource, free, required_devices, size);
  std::vector<std::string> ids;
  ids.reserve(chosen.size());
  for (const Device* device : chosen) ids.push_back(device->id);
  return ids;
}

}  // namespace gpuwitness::device_plugin
