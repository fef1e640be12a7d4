#include "platform/os/files.h"
#include "sources/host/readers.h"

namespace gpuwitness::host {
namespace {

constexpr size_t kMaxPorts = 128;
// With the value at which each stops.
constexpr std::pair<std::string_view, double> kLinkErrors[] = {{"symbol_error", 65535},
                                                               {"port_rcv_errors", 65535},
                                                               {"link_error_recovery", 255},
                                                               {"local_link_integrity_errors", 15}};

std::optional<double> number_in(const std::string& file) {
  const std::string text = os::read_value(file).value_or("");
  std::string_view rest = text;
  return consume_decimal(rest);
}

// "4: ACTIVE"
std::string word_in(const std::string& file) { return sanitize(after(os::read_value(file).value_or(""), ": "), 40); }

Port read_port(const std::string& folder) {
  Port port{.link_layer = sanitize(os::read_value(folder + "/link_layer").value_or(""), 40),
            .state = word_in(folder + "/state"),
            .physical_state = word_in(folder + "/phys_state"),
            .times_downed = number_in(folder + "/counters/link_downed")};
  if (!port.up()) return port;  // it then shows a rate that means nothing
  port.rate_gbps = number_in(folder + "/rate");
  for (const auto& [counter, most] : kLinkErrors) {
    const auto count = number_in(fmt::format("{}/counters/{}", folder, counter));
    if (!count) {  // a sum with a part missing would later seem to rise
      port.errors.reset();
      break;
    }
    port.errors = port.errors.value_or(0) + *count;
    port.errors_stopped = port.errors_stopped || *count == most;
  }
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
      Port& port = ports.emplace_back(read_port(fmt::format("{}/ports/{}", folder, number)));
      port.device = sanitize(device, 64);
      port.number = parse_integer<int>(number).value_or(0);
      port.pci = parse_pci(os::link_name(folder + "/device"));
    }
  }
  return ports;
}

}  // namespace gpuwitness::host
