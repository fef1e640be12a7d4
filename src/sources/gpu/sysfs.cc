#include "sources/gpu/sysfs.h"

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "platform/os/files.h"

namespace gpuwitness::gpu {
namespace {

// Of the call that has just failed.
bool is_own_trouble() { return errno == EMFILE || errno == ENFILE || errno == ENOMEM; }

// Reading its configuration or link would wake a laptop's sleeping GPU.
bool sleeps(const std::string& device) { return os::read_value(device + "/power/runtime_status") == "suspended"; }

// Nothing if this process lacks the means to look.
std::optional<bool> reads_all_ones(const std::string& device) {
  if (sleeps(device)) return false;
  const auto config = os::read_start(device + "/config", 12);
  if (!config && is_own_trouble()) return std::nullopt;
  return config && !config->empty() && std::ranges::all_of(*config, [](char c) { return c == '\xff'; });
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

bool BusReader::learn_types(const std::vector<std::string>& names) {
  // The list seldom changes, and is long.
  if (std::ranges::equal(names, types_, {}, {}, [](const auto& entry) { return std::string_view(entry.first); }))
    return true;
  std::erase_if(types_, [&](const auto& entry) { return !std::ranges::binary_search(names, entry.first); });
  for (const std::string& name : names) {
    if (types_.contains(name)) continue;
    errno = 0;
    const auto type = type_of(name);
    if (!type && is_own_trouble()) return false;
    if (type) types_.emplace(name, *type);
  }
  return true;
}

std::optional<std::vector<BusDevice>> BusReader::read(Depth depth) {
  const auto names = os::list_folder(folder_);
  if (!names || !learn_types(*names)) return std::nullopt;  // a list with gaps would make a GPU missing
  std::vector<BusDevice> devices;
  for (const auto& [name, type] : types_) {
    if (!type) continue;
    const std::string path = folder_ + "/" + name;
    const auto all_ones = depth == Depth::kWithDevice ? reads_all_ones(path) : false;
    if (!all_ones) return std::nullopt;
    BusDevice& device = devices.emplace_back(*type);
    device.driver = sanitize(os::link_name(path + "/driver"), 64);
    device.all_ones = *all_ones;
  }
  return devices;
}

std::optional<int> BusReader::numa_node(const Pci& pci) const {
  return parse_integer<uint16_t>(os::read_value(folder_ + "/" + pci.text() + "/numa_node").value_or(""));  // not -1
}

void BusReader::read_link(const Pci& pci, Time at, Readings& readings) const {
  const std::string device = folder_ + "/" + pci.text();
  if (sleeps(device)) return;
  for (const auto& [field, file] :
       {std::pair(Field::kPcieWidth, "/current_link_width"), {Field::kMaxPcieWidth, "/max_link_width"}}) {
    const int width = parse_integer<int>(os::read_value(device + file).value_or("")).value_or(0);
    if (width > 0 && width <= 32)
      readings[field] = Reading::observed(static_cast<double>(width), at);  // a dead link reads 63
  }
}

}  // namespace gpuwitness::gpu
