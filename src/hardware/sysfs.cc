#include "hardware/sysfs.h"

#include <algorithm>

#include "core/text.h"
#include "os/files.h"

namespace gpuwitness::hardware {
namespace {

bool reads_all_ones(const std::string& device) {
  // Reading the configuration would wake a laptop's sleeping GPU.
  if (os::read_value(device + "/power/runtime_status") == "suspended") return false;
  // A virtual function's vendor and device are all ones by design, so look beyond them.
  const std::string config = os::read_start(device + "/config", 12).value_or("");
  return !config.empty() && std::ranges::all_of(config, [](char c) { return c == '\xff'; });
}

}  // namespace

BusReader::BusReader(const std::string& host_root) : folder_(os::join_path(host_root, "sys/bus/pci/devices")) {}

std::optional<BusReader::Type> BusReader::type_of(const std::string& name) const {
  const auto vendor = os::read_value(folder_ + "/" + name + "/vendor");
  if (!vendor) return std::nullopt;
  if (lower(*vendor) != "0x10de") return Type::kOther;
  const auto device_class = os::read_value(folder_ + "/" + name + "/class");
  if (!device_class) return std::nullopt;
  // The vendor alone would also match a card's audio function.
  if (device_class->starts_with("0x0300") || device_class->starts_with("0x0302")) return Type::kGpu;
  return device_class->starts_with("0x0680") ? Type::kSwitch : Type::kOther;
}

std::optional<std::vector<BusDevice>> BusReader::read() {
  const auto names = os::list_folder(folder_);
  if (!names) return std::nullopt;
  std::erase_if(types_, [&](const auto& entry) { return !std::ranges::binary_search(*names, entry.first); });
  for (const std::string& name : *names) {
    if (types_.contains(name)) continue;
    if (const auto type = type_of(name)) types_.emplace(name, *type);
  }
  std::vector<BusDevice> devices;
  for (const auto& [name, type] : types_) {
    const auto pci = type == Type::kOther ? std::nullopt : parse_pci(name);
    if (!pci) continue;
    const std::string path = folder_ + "/" + name;
    devices.push_back({.pci = *pci,
                       .is_switch = type == Type::kSwitch,
                       .driver = printable(os::link_name(path + "/driver"), 64),
                       .all_ones = reads_all_ones(path)});
  }
  return devices;
}

}  // namespace gpuwitness::hardware
