// A kernel module, library or service that this node needs: because the operator says so, or because it had it.
#include "health/host_checks/host_rules.h"

namespace gpuwitness::health {
namespace {

bool comes_with_driver(const Part& part) {
  return part.name.starts_with("nvidia") || part.name.starts_with("libnvidia") || part.name.starts_with("libcuda.");
}

Fault absence(const Part& part) {
  const auto words = [&](std::string_view summary, std::string_view remedy) {
    return Fault{.summary = fmt::format(fmt::runtime(summary), part.name),
                 .evidence = part.required ? "it is required here" : "this node has had it before",
                 .remedy = fmt::format("{} {}", fmt::format(fmt::runtime(remedy), part.name),
                                       part.required ? "Or stop requiring it." : kIfIntended),
                 .closes_when = "it is back"};
  };
  if (part.check == Check::kSockets) return words("Nothing listens on the socket of {}", "Start {}, and read its log.");
  if (part.check == Check::kLibraries) return words("The library {} is missing", "Install the package that holds {}.");
  if (part.check == Check::kModules) return words("The kernel module {} is not loaded", "Run modprobe {}.");
  return words("The kernel module {} is not loaded, so GPUDirect RDMA may be off", "Run modprobe {}.");
}

}  // namespace

Rulings judge_parts(HostView& view) {
  if (view.check == Check::kPeermem && !view.driver_is_up()) return std::nullopt;
  std::vector<Ruling> rulings;
  for (const Part& part : view.host.parts) {
    if (part.check != view.check) continue;
    const std::string subject = fmt::format("{} {}", name(part.check), part.name);
    if (part.present == true && (!part.required || part.check == Check::kPeermem)) view.expect(std::nullopt, subject);
    if (!part.required && view.expects(std::nullopt, subject) == nullptr) continue;
    Ruling& ruling = rulings.emplace_back(
        Ruling{part.check == Check::kSockets ? Kind::kRuntime : Kind::kSoftware, std::nullopt, subject});
    if (part.present == true) {
      ruling.verdict = Verdict::clear();
    } else if (comes_with_driver(part) && !view.driver_is_up()) {
      ruling.verdict = Verdict::unsettled();
    } else if (part.present) {
      ruling.verdict = Verdict::fault(absence(part));
      ruling.verdict.found.pending_for = view.settings.grace_period;
    }
  }
  return rulings;
}

}  // namespace gpuwitness::health
