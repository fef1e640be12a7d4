// The PCIe link has fewer lanes than this device has shown in this slot, or than most of its peers have. Its own
// highest width is no measure, since many slots are wired narrow on purpose.
#include "base/text.h"
#include "catalog/slowness.h"
#include "health/gpu_checks/peers.h"

namespace gpuwitness::health {
namespace {

constexpr StoredNumber kBestPcieWidth{"best_pcie_width", StoredNumber::Lifetime::kDevice};
// The width that an operator has accepted, although its peers have more.
constexpr StoredNumber kAcceptedPcieWidth{"accepted_pcie_width", StoredNumber::Lifetime::kDevice};
constexpr StoredNumber kPcieLinkNumbers[] = {kBestPcieWidth, kAcceptedPcieWidth};

bool is_idle(const Readings& readings) {
  if (const auto utilization = readings.number(Field::kUtilization)) return *utilization == 0;
  return readings.throttling().value_or(Throttling()).has(ThrottleReason::kIdle);  // MIG has no utilization
}

void update_best_width(Slot& slot, const Observation& /*observation*/) {
  const double width = slot.live.readings.number(Field::kPcieWidth).value_or(0);
  slot.remember(kBestPcieWidth, std::max(width, slot.recall(kBestPcieWidth).value_or(0)));
}

// The width that more than half of the identical GPUs have at least. An idle GPU is compared only with idle ones.
double usual_width(const GpuView& gpu, double own_width) {
  std::vector<double> widths = {own_width};
  for (const Slot* peer : peers_of(gpu)) {
    const Readings& readings = peer->live.readings;
    const auto width = readings.number(Field::kPcieWidth);
    const bool is_alike = readings.number(Field::kMaxPcieWidth) == gpu.readings.number(Field::kMaxPcieWidth) &&
                          (is_idle(readings) || !is_idle(gpu.readings));
    if (width && is_alike) widths.push_back(*width);
  }
  return catalog::lower_median(std::move(widths));
}

Verdict narrow_link(catalog::Reason reason, std::string evidence) {
  return Verdict::fault({
      .reason = reason,
      .action = Action::kInspectHardware,
      .evidence = std::move(evidence),
      .evidence_fields = {Field::kPcieWidth},
      .debounce = true,
  });
}

Verdict judge_pcie_link(const GpuView& gpu) {
  const auto width = gpu.readings.number(Field::kPcieWidth);
  const double best_width = gpu.slot.recall(kBestPcieWidth).value_or(0);
  if (!width) return Verdict::no_evidence();
  // An idle GPU lowers its link's speed, and may narrow it too.
  if (*width < best_width && is_idle(gpu.readings)) return Verdict::no_evidence();
  if (*width < best_width)
    return narrow_link("pcie_lanes_lost", fmt::format("the link is x{}, and was x{}", *width, best_width));

  const auto share = gpu.settings.policy.thresholds.number(catalog::Threshold::kPcieWidth);
  const auto accepted = gpu.slot.recall(kAcceptedPcieWidth);
  if (!share || (accepted && *width >= *accepted)) return Verdict::clear();
  if (const double usual = usual_width(gpu, *width); *width < *share * usual)
    return narrow_link("pcie_narrower_than_peers",
                       fmt::format("the link is x{}, and its peers' are x{}", *width, usual));
  // Peers that have become busy, narrow or silent do not mend it.
  const bool has_wider_peer = std::ranges::any_of(
      peers_of(gpu), [&](const Slot* peer) { return *width < *share * peer->recall(kBestPcieWidth).value_or(0); });
  const OpenIncident* open = incident_of(gpu, Kind::kLink, "pcie");
  const bool was_odd = open != nullptr && open->reason == "pcie_narrower_than_peers";
  return was_odd && (has_wider_peer || peers_of(gpu).empty()) ? Verdict::unsettled() : Verdict::clear();
}

void accept_width(Slot& slot, Moment /*now*/) {
  slot.remember(kBestPcieWidth, 0);
  slot.remember(kAcceptedPcieWidth, slot.live.readings.number(Field::kPcieWidth));
}

}  // namespace

const GpuCheck kPcieLinkCheck{
    .kind = Kind::kLink,
    .subject = "pcie",
    .stored = kPcieLinkNumbers,
    .update = update_best_width,
    .judge = judge_pcie_link,
    .accept = accept_width,
};

}  // namespace gpuwitness::health
