#include <map>

#include "platform/os/files.h"
#include "platform/os/folder.h"
#include "sources/host/readers.h"

namespace gpuwitness::host {
namespace {

// An AER file's last line is the total, which need not be the sum of the others.
std::optional<double> read_error_total(const os::Folder& device, const std::string& file) {
  const std::string text = device.read_value(file);
  std::string_view total = after(after(text, "TOTAL_ERR_"), " ");
  return consume_decimal(total);
}

// Where the device's entry in the bus's list leads.
std::string device_folder(const std::string& root, const Pci& pci) {
  std::string entry = os::join_path(root, "sys/bus/pci/devices/" + pci.text());
  const std::string target = os::link_target(entry);
  if (target.empty()) return entry;
  return target.starts_with('/') ? target : os::join_path(os::parent_of(entry), target);
}

}  // namespace

std::vector<PcieErrors> read_pcie_errors(const std::string& root, const std::vector<BusDevice>& bus) {
  std::map<std::string, PcieErrors> by_folder;
  for (const BusDevice& device : bus) {
    // A device's folder lies inside those of its bridges, where its link's errors are often counted.
    for (std::string path = device_folder(root, device.pci); path.size() > 1; path = os::parent_of(path)) {
      const auto pci = parse_pci(os::base_name(path));
      if (!pci) continue;
      PcieErrors& errors = by_folder[path];
      errors.device = *pci;
      errors.hits.push_back(device.pci);
    }
  }
  std::vector<PcieErrors> all;
  for (auto& [path, errors] : by_folder) {
    const os::Folder folder(path);
    const auto corrected = read_error_total(folder, "aer_dev_correctable");
    if (!corrected) continue;  // it does not report errors
    const auto nonfatal = read_error_total(folder, "aer_dev_nonfatal");
    const auto fatal = read_error_total(folder, "aer_dev_fatal");
    if (nonfatal && fatal) all.push_back({errors.device, std::move(errors.hits), *corrected, *nonfatal + *fatal});
  }
  return all;
}

}  // namespace gpuwitness::host
