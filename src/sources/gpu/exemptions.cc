#include "sources/gpu/exemptions.h"

#include <unistd.h>

#include "base/text.h"
#include "platform/os/files.h"

namespace gpuwitness::gpu {
namespace {

using Exemption = BusDevice::Exemption;

bool is_bound(const BusDevice& device) { return device.driver == "nvidia"; }

// A card that can drive a screen, that NVIDIA's driver does not hold, and that is unlike the node's other GPUs.
bool is_display_card(const BusDevice& device, const std::vector<BusDevice>& bus) {
  if (!device.has_display_class || is_bound(device)) return false;
  bool beside_others = false;
  for (const BusDevice& other : bus) {
    const bool is_for_compute = !other.is_switch && (is_bound(other) || !other.has_display_class);
    if (!is_for_compute) continue;
    if (other.has_display_class && other.device_id == device.device_id) return false;  // the same model works
    beside_others = true;
  }
  return beside_others;
}

// The minor numbers of the /dev/nvidiaN that this process may use. access() obeys a device cgroup too.
std::set<int> usable_minors(const std::vector<std::string>& roots) {
  std::set<int> minors;
  for (const std::string& root : roots) {
    const std::string folder = os::join_path(root, "dev");
    for (const std::string& entry : os::list_folder(folder).value_or(std::vector<std::string>())) {
      std::string_view rest = entry;
      const auto minor = consume(rest, "nvidia") ? parse_integer<int>(rest) : std::nullopt;
      if (minor && ::access(os::join_path(folder, entry).c_str(), R_OK | W_OK) == 0) minors.insert(*minor);
    }
    if (!minors.empty()) break;
  }
  return minors;
}

// The driver holds the card, and nvidia-smi answers for others only. A card that failed to start has its device file
// like the rest; one that this container was not given has none.
bool is_not_given(const BusDevice& device, const std::set<int>& minors, DriverFiles& driver_files,
                  const Snapshot& snapshot) {
  if (!is_bound(device) || !snapshot.responded()) return false;
  if (const auto minor = driver_files.gpu_info(device.pci).minor) return !minors.empty() && !minors.contains(*minor);
  // NVIDIA's container runtime hides the driver's files about the other cards.
  const auto is_described = [&](const GpuSnapshot& gpu) { return driver_files.describes(gpu.pci); };
  if (!driver_files.describes(device.pci) && std::ranges::any_of(snapshot.gpus, is_described)) return true;
  return minors.size() == snapshot.gpus.size();
}

}  // namespace

void Exemptions::mark(const std::vector<std::string>& roots, DriverFiles& driver_files, Snapshot& snapshot) {
  if (!snapshot.bus) return;
  const auto is_unlisted = [&](const BusDevice& device) {
    return !device.is_switch && !device.passed_through() && snapshot.gpu_at(device.pci) == nullptr;
  };
  if (std::ranges::none_of(*snapshot.bus, is_unlisted)) {
    not_given_.clear();
    return;
  }
  if (std::set<int> minors = usable_minors(roots); minors != usable_minors_) {
    usable_minors_ = std::move(minors);
    not_given_.clear();
  }
  for (BusDevice& device : *snapshot.bus) {
    if (!is_unlisted(device)) {
      not_given_.erase(device.pci);
    } else if (is_display_card(device, *snapshot.bus)) {
      device.exemption = Exemption::kDisplayCard;
    } else if (is_bound(device) && driver_files.gpu_info(device.pci).excluded) {
      device.exemption = Exemption::kExcluded;
    } else if (not_given_.contains(device.pci) || is_not_given(device, usable_minors_, driver_files, snapshot)) {
      device.exemption = Exemption::kNotGiven;
      not_given_.insert(device.pci);
    }
  }
}

std::string_view to_string(Exemption exemption) {
  switch (exemption) {
    case Exemption::kNone:
      break;
    case Exemption::kDisplayCard:
      return "it is a display card that NVIDIA's driver does not hold";
    case Exemption::kExcluded:
      return "the driver excludes it (NVreg_ExcludedGpus)";
    case Exemption::kNotGiven:
      return "this container or job was not given it";
  }
  return "";
}

}  // namespace gpuwitness::gpu
