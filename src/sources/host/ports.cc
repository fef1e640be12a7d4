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

Port read_port(const os::Folder& folder) {
  Port port{.link_layer = sanitize(folder.read_value("link_layer"), kMaxWordBytes),
            .state = read_state(folder, "state"),
            .physical_state = read_state(folder, "phys_state"),
            .times_downed = read_number(folder, "counters/link_downed")};
  if (!port.up()) return port;  // a port that is down shows a rate that means nothing
  port.rate_gbps = read_number(folder, "rate");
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
    }
  }
  return ports;
}

}  // namespace gpuwitness::host
