#include <map>

#include "platform/os/files.h"
#include "sources/host/readers.h"

namespace gpuwitness::host {
namespace {

// Its last line is the total, which need not be the sum of the others.
std::optional<double> total_in(const std::string& file) {
  const std::string text = os::read_value(file).value_or("");
  std::string_view total = after(after(text, "TOTAL_ERR_"), " ");
  return consume_decimal(total);
}

}  // namespace

std::vector<PcieErrors> read_pcie_errors(const std::string& root, const std::vector<BusDevice>& bus) {
  std::map<std::string, PcieErrors> by_folder;
  for (const BusDevice& device : bus) {
    // A device's folder lies inside those of its bridges, where its link's errors are often counted.
    const std::string entry = os::join_path(root, "sys/bus/pci/devices/" + device.pci.text());
    const std::string target = os::link_target(entry);
    const std::string own = target.empty()            ? entry
                            : target.starts_with('/') ? target
                                                      : os::join_path(os::parent_of(entry), target);
    for (std::string folder = own; folder.size() > 1; folder = os::parent_of(folder)) {
      const auto pci = parse_pci(os::base_name(folder));
      if (pci) by_folder.try_emplace(folder, PcieErrors{*pci}).first->second.hits.push_back(device.pci);
    }
  }
  std::vector<PcieErrors> all;
  for (auto& [folder, errors] : by_folder) {
    const auto corrected = total_in(folder + "/aer_dev_correctable");
    const auto nonfatal = corrected ? total_in(folder + "/aer_dev_nonfatal") : std::nullopt;
    const auto fatal = nonfatal ? total_in(folder + "/aer_dev_fatal") : std::nullopt;
    if (fatal) all.push_back({errors.device, std::move(errors.hits), *corrected, *nonfatal + *fatal});
  }
  return all;
}

}  // namespace gpuwitness::host
