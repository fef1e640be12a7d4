#include "sources/host/peer_traffic.h"

#include <set>

#include "platform/os/files.h"

namespace gpuwitness::host {
namespace {

constexpr size_t kConfigSpaceBytes = 4096;

// Walks the list of extended capabilities, which sysfs shows only to root.
bool redirects_peer_traffic(std::string_view config) {
  constexpr size_t kFirstCapability = 0x100;
  constexpr unsigned kAcs = 0x0d;
  constexpr size_t kAcsControl = 6;
  constexpr unsigned kRedirects = 0x0c;  // of requests and of completions
  const auto word_at = [&](size_t at) {
    return static_cast<unsigned>(static_cast<uint8_t>(config[at]) | static_cast<uint8_t>(config[at + 1]) << 8);
  };
  size_t at = kFirstCapability;
  for (size_t count = 0; at >= kFirstCapability && at + 8 <= config.size() && count < kConfigSpaceBytes / 4; ++count) {
    if (word_at(at) == kAcs) return (word_at(at + kAcsControl) & kRedirects) != 0;
    at = word_at(at + 2) >> 4;
  }
  return false;
}

}  // namespace

PeerTrafficSettings read_peer_traffic_settings(const std::string& root, const std::vector<BusDevice>& bus) {
  const auto is_own_gpu = [](const BusDevice& device) { return !device.is_switch && !device.passed_through(); };
  const bool is_guest = contains(os::read_start(os::join_path(root, "proc/cpuinfo"), 8192).value_or(""), " hypervisor");
  if (is_guest || std::ranges::count_if(bus, is_own_gpu) < 2) return {};

  const auto path_of = [&](const Pci& pci, std::string_view file) {
    return os::join_path(root, fmt::format("sys/bus/pci/devices/{}/{}", pci.text(), file));
  };
  PeerTrafficSettings settings;
  std::set<Pci> switch_ports;
  for (const BusDevice& device : bus) {
    if (!is_own_gpu(device)) continue;
    if (os::read_value(path_of(device.pci, "iommu_group/type")).value_or("").starts_with("DMA"))
      settings.translated_gpus.push_back(device.pci);
    // The first is the CPU's own port, which such traffic passes in any case.
    if (!device.bridges.empty()) switch_ports.insert(device.bridges.begin() + 1, device.bridges.end());
  }
  for (const Pci& port : switch_ports) {
    if (redirects_peer_traffic(os::read_start(path_of(port, "config"), kConfigSpaceBytes).value_or("")))
      settings.redirecting_ports.push_back(port);
  }
  return settings;
}

}  // namespace gpuwitness::host
