#include "sources/gpu/sysfs.h"

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "platform/os/files.h"
#include "platform/os/folder.h"

namespace gpuwitness::gpu {
namespace {

constexpr size_t kMaxDriverNameBytes = 64;

// Whether the call that has just failed did so for lack of descriptors or memory, which says nothing about a device.
bool lacks_resources() { return errno == EMFILE || errno == ENFILE || errno == ENOMEM; }

// Reading its configuration or link would wake a laptop's sleeping GPU.
bool sleeps(const os::Folder& device) { return device.read_value("power/runtime_status") == "suspended"; }

enum class ConfigSpace : uint8_t {
  kNoSignOfLoss,
  kAllOnes,  // what the bus gives for a device that does not answer
  kLackOfResources,
};

ConfigSpace check_config_space(const os::Folder& device) {
  constexpr size_t kHeaderBytes = 12;
  if (sleeps(device)) return ConfigSpace::kNoSignOfLoss;
  errno = 0;
  const std::string header = device.read_start("config", kHeaderBytes);
  if (header.empty()) return lacks_resources() ? ConfigSpace::kLackOfResources : ConfigSpace::kNoSignOfLoss;
  return header.find_first_not_of('\xff') == std::string::npos ? ConfigSpace::kAllOnes : ConfigSpace::kNoSignOfLoss;
}

// A device's folder lies inside those of its bridges.
std::vector<Pci> bridges_above(const std::string& device) {
  const std::string parent = os::parent_of(os::link_target(device));
  std::vector<Pci> bridges;
  for (const std::string_view folder : split(parent, "/")) {
    if (const auto pci = parse_pci(folder)) bridges.push_back(*pci);
  }
  return bridges;
}

}  // namespace

BusReader::BusReader(const std::string& host_root) : folder_(os::join_path(host_root, "sys/bus/pci/devices")) {}

std::optional<BusReader::Type> BusReader::type_of(const std::string& name) const {
  const auto vendor = os::read_value(folder_ + "/" + name + "/vendor");
  if (!vendor) return std::nullopt;
  // A virtual function is a share of a GPU, and nvidia-smi does not list it.
  if (lower(*vendor) != "0x10de" || !os::link_name(folder_ + "/" + name + "/physfn").empty()) return Type();
  const auto device_class = os::read_value(folder_ + "/" + name + "/class");
  if (!device_class) return std::nullopt;
  // The vendor alone would also match a card's audio function.
  const bool is_display = device_class->starts_with("0x0300");
  const bool is_switch = device_class->starts_with("0x0680");
  const auto pci = parse_pci(name);
  if (!pci || !(is_display || is_switch || device_class->starts_with("0x0302"))) return Type();
  return Type(BusDevice{.pci = *pci,
                        .is_switch = is_switch,
                        .bridges = bridges_above(folder_ + "/" + name),
                        .device_id = os::read_value(folder_ + "/" + name + "/device").value_or(""),
                        .has_display_class = is_display});
}

bool BusReader::learn_types(std::vector<std::string> names) {
  if (names == known_listing_) return true;
  known_listing_.clear();
  std::map<std::string, Type> types;
  for (const std::string& name : names) {
    errno = 0;
    const auto known = types_.find(name);
    const auto type = known != types_.end() ? std::optional<Type>(known->second) : type_of(name);
    if (type) {
      types.emplace(name, *type);
    } else if (lacks_resources()) {
      return false;
    }
  }
  types_ = std::move(types);
  const bool all_were_read = types_.size() == names.size();  // otherwise the next call tries the others again
  if (all_were_read) known_listing_ = std::move(names);
  return true;
}

// A list with gaps would make a GPU missing, so there is either a full one or none.
std::optional<std::vector<BusDevice>> BusReader::read(Depth depth) {
  auto names = os::list_folder_unsorted(folder_);
  if (!names) return std::nullopt;
  const bool has_all_types = learn_types(std::move(*names));
  if (!has_all_types) return std::nullopt;

  std::vector<BusDevice> devices;
  for (const auto& [name, type] : types_) {
    if (!type) continue;
    const std::string path = folder_ + "/" + name;
    BusDevice& device = devices.emplace_back(*type);
    if (depth == Depth::kWithoutDevice) {
      device.driver = sanitize(os::link_name(path + "/driver"), kMaxDriverNameBytes);
      continue;
    }
    const os::Folder folder(path);
    if (!folder.is_open() && lacks_resources()) return std::nullopt;
    const ConfigSpace config = check_config_space(folder);
    if (config == ConfigSpace::kLackOfResources) return std::nullopt;
    device.all_ones = config == ConfigSpace::kAllOnes;
    device.driver = sanitize(folder.link_name("driver"), kMaxDriverNameBytes);
  }
  return devices;
}

std::optional<int> BusReader::numa_node(const Pci& pci) const {
  // The file holds -1 where there is none, which does not parse as unsigned.
  return parse_integer<uint16_t>(os::read_value(folder_ + "/" + pci.text() + "/numa_node").value_or(""));
}

void BusReader::read_link(const Pci& pci, Time at, Readings& readings) const {
  constexpr int kMaxLanes = 32;  // a dead link reads 63
  const os::Folder device(folder_ + "/" + pci.text());
  if (sleeps(device)) return;
  for (const auto& [field, file] :
       {std::pair(Field::kPcieWidth, "current_link_width"), {Field::kMaxPcieWidth, "max_link_width"}}) {
    const int width = parse_integer<int>(device.read_value(file)).value_or(0);
    if (width > 0 && width <= kMaxLanes) readings.set(field, Reading::observed(static_cast<double>(width), at));
  }
}

}  // namespace gpuwitness::gpu
