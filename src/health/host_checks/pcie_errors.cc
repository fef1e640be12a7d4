// PCIe errors that keep coming. A link's errors are often counted at the bridge above the GPU, so those of a bridge
// count for every GPU below it.
#include "base/text.h"
#include "health/host_checks/host_view.h"

namespace gpuwitness::health {
namespace {

constexpr RiseLimit kUncorrectedLimit{1, 1h, 24h};
constexpr RiseLimit kCorrectedLimit{1000, 1h, 1h};  // a sound link has a few

Fault pcie_fault(const PcieErrors& errors, const Pci& gpu, bool is_uncorrected) {
  using catalog::Reason;
  Fault fault{.reason = is_uncorrected ? Reason("pcie_link_uncorrected") : Reason("pcie_link_corrected"),
              .action = Action::kInspectHardware,
              .evidence = fmt::format("{} counts {} uncorrected and {} corrected errors in this boot",
                                      errors.device.text(), errors.uncorrected, errors.corrected)};
  if (errors.device != gpu) {
    fault.reason = is_uncorrected ? Reason("pcie_bridge_uncorrected") : Reason("pcie_bridge_corrected");
    fault.arguments = {{"bridge", errors.device.text()}};
  }
  return fault;
}

}  // namespace

Rulings judge_pcie_errors(HostView& view) {
  std::vector<Ruling> rulings;
  for (const PcieErrors& errors : view.host.pcie) {
    const std::string subject = "aer " + errors.device.text();
    const std::string uncorrected = view.counter_key(std::nullopt, subject, "uncorrected");
    const std::string corrected = view.counter_key(std::nullopt, subject, "corrected");
    view.record_count(uncorrected, errors.uncorrected, kUncorrectedLimit);
    view.record_count(corrected, errors.corrected, kCorrectedLimit);
    const bool has_errors = view.has_risen(uncorrected) || view.has_risen(corrected);
    for (const Pci& gpu : errors.hits) {
      rulings.push_back(
          {{Kind::kPcieError, gpu, subject},
           has_errors ? Verdict::fault(pcie_fault(errors, gpu, view.has_risen(uncorrected))) : Verdict::clear()});
    }
  }
  return rulings;
}

}  // namespace gpuwitness::health
