#include "platform/os/files.h"
#include "platform/os/folder.h"
#include "sources/host/readers.h"

namespace gpuwitness::host {
namespace {

constexpr size_t kMaxPorts = 128;
constexpr size_t kMaxWordBytes = 40;

struct LinkErrorCounter {
  const char* file;
  double saturates_at;
};
constexpr LinkErrorCounter kLinkErrorCounters[] = {{"counters/symbol_error", 65535},
                                                   {"counters/port_rcv_errors", 65535},
                                                   {"counters/link_error_recovery", 255},
                                                   {"counters/local_link_integrity_errors", 15}};

std::optional<double> read_number(const os::Folder& folder, const std::string& file) {
  const std::string text = folder.read_value(file);
  std::string_view rest = text;
  return consume_decimal(rest);
}

// "ACTIVE" from "4: ACTIVE".
std::string read_state(const os::Folder& folder, const std::string& file) {
  return sanitize(after(folder.read_value(file), ": "), kMaxWordBytes);
}

// Such as 10.0.0.7 as "0000:0000:0000:0000:0000:ffff:0a00:0007". Neither an empty entry nor a link-local one is.
bool is_routable(std::string_view gid) {
  return gid.find_first_not_of("0:") != std::string_view::npos && !gid.starts_with("fe80:") &&
         !contains(gid, ":ffff:a9fe:");
}

// The table has 256 entries, of which a host's own addresses take the first few.
std::optional<std::vector<int>> read_routable_gids(const os::Folder& folder) {
  constexpr int kEntriesRead = 16;
  if (folder.read_value("gids/0").empty()) return std::nullopt;
  std::vector<int> indexes;
  for (int index = 0; index < kEntriesRead; ++index) {
    const bool is_usable = is_routable(folder.read_value(fmt::format("gids/{}", index))) &&
                           folder.read_value(fmt::format("gid_attrs/types/{}", index)) == "RoCE v2";
    if (is_usable) indexes.push_back(index);
  }
  return indexes;
}

// Older drivers lack some of these.
std::optional<double> read_efa_errors(const os::Folder& folder) {
  std::optional<double> errors;
  for (const char* counter :
       {"rx_drops", "unresponsive_remote_events", "impaired_remote_conn_events", "retrans_timeout_events"}) {
    if (const auto count = read_number(folder, fmt::format("hw_counters/{}", counter)))
      errors = errors.value_or(0) + *count;
  }
  return errors;
}

std::optional<double> read_lanes(const os::Folder& folder, const std::string& file) {
  constexpr double kMaxLanes = 32;  // a link that is not known reads 0 or 255
  const auto lanes = read_number(folder, file);
  return lanes > 0 && lanes <= kMaxLanes ? lanes : std::nullopt;
}

void read_adapter(const os::Folder& adapter, Port& port) {
  port.board = sanitize(adapter.read_value("board_id"), kMaxWordBytes);
  port.pcie_width = read_lanes(adapter, "device/current_link_width");
  const auto of_card = read_lanes(adapter, "device/max_link_width");
  const auto of_slot = read_lanes(adapter, "device/../max_link_width");  // a device's folder lies in its port's
  if (of_card && of_slot) port.possible_pcie_width = std::min(*of_card, *of_slot);
}

Port read_port(const os::Folder& folder) {
  Port port{.link_layer = sanitize(folder.read_value("link_layer"), kMaxWordBytes),
            .state = read_state(folder, "state"),
            .physical_state = read_state(folder, "phys_state"),
            .times_downed = read_number(folder, "counters/link_downed")};
  if (!port.up()) return port;  // a port that is down shows a rate that means nothing
  port.rate_gbps = read_number(folder, "rate");
  if (port.link_layer == "Ethernet") port.gids = read_routable_gids(folder);
  if (port.link_layer != "Ethernet" && port.link_layer != "InfiniBand") port.efa_errors = read_efa_errors(folder);
  double errors = 0;
  for (const auto& [file, saturates_at] : kLinkErrorCounters) {
    const auto count = read_number(folder, file);
    if (!count) return port;  // a sum with a part missing would later seem to rise
    errors += *count;
    if (*count == saturates_at) port.errors_stopped = true;
  }
  port.errors = errors;
  return port;
}

}  // namespace

std::vector<Port> read_ports(const std::string& root) {
  const std::string all = os::join_path(root, "sys/class/infiniband");
  std::vector<Port> ports;
  for (const std::string& device : os::list_folder(all).value_or(std::vector<std::string>())) {
    const std::string folder = os::join_path(all, device);
    if (os::has_entry(folder + "/device/physfn")) continue;  // a virtual function comes and goes with its pod
    for (const std::string& number : os::list_folder(folder + "/ports").value_or(std::vector<std::string>())) {
      if (ports.size() == kMaxPorts || !parse_integer<int>(number)) continue;
      Port& port = ports.emplace_back(read_port(os::Folder(fmt::format("{}/ports/{}", folder, number))));
      port.device = sanitize(device, 64);
      port.number = parse_integer<int>(number).value_or(0);
      port.pci = parse_pci(os::link_name(folder + "/device"));
      if (port.up()) read_adapter(os::Folder(folder), port);
    }
  }
  return ports;
}

}  // namespace gpuwitness::host
