// A link's errors are often counted at the bridge above the GPU, so a bridge's count for every GPU below it.
#include "health/host_checks/host_rules.h"

namespace gpuwitness::health {
namespace {

constexpr RiseLimit kUncorrected{1, 1h, 24h};
constexpr RiseLimit kCorrected{1000, 1h, 1h};  // a sound link has a few

}  // namespace

Rulings judge_pcie_errors(HostView& view) {
  std::vector<Ruling> rulings;
  for (const PcieErrors& one : view.host.pcie) {
    const std::string subject = "aer " + one.device.text();
    const std::string key = memory_key(view.check, std::nullopt, subject);
    const bool uncorrected = view.has_risen(key + "/uncorrected", one.uncorrected, kUncorrected);
    const bool corrected = view.has_risen(key + "/corrected", one.corrected, kCorrected);
    for (const Pci& pci : one.hits) {
      Ruling& ruling = rulings.emplace_back(Ruling{Kind::kPcieError, pci, subject, Verdict::clear()});
      if (!uncorrected && !corrected) continue;
      ruling.verdict = Verdict::fault({
          .action = Action::kInspectHardware,
          .summary = fmt::format(
              "{} PCIe errors on {}", uncorrected ? "Uncorrected" : "Many corrected",
              pci == one.device ? "its own link" : fmt::format("the bridge {} above it", one.device.text())),
          .evidence = fmt::format("{} counts {} uncorrected and {} corrected errors in this boot", one.device.text(),
                                  one.uncorrected, one.corrected),
          .closes_when = uncorrected ? "24 hours pass without another, or the node reboots"
                                     : "an hour passes with few errors, or the node reboots",
      });
    }
  }
  return rulings;
}

}  // namespace gpuwitness::health
