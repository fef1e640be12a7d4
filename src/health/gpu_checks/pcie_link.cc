// The PCIe link has fewer lanes than this device has shown in this slot. Its own highest width is no measure, since
// many slots are wired narrow on purpose.
#include "base/text.h"
#include "health/gpu_checks/check.h"

namespace gpuwitness::health {
namespace {

constexpr StoredNumber kBestPcieWidth{"best_pcie_width", StoredNumber::Lifetime::kDevice};
constexpr StoredNumber kPcieLinkNumbers[] = {kBestPcieWidth};

bool is_idle(const Readings& readings) {
  if (const auto utilization = readings.number(Field::kUtilization)) return *utilization == 0;
  return readings.throttling().value_or(Throttling()).has(ThrottleReason::kIdle);  // MIG has no utilization
}

void update_best_width(Slot& slot, const Observation& /*observation*/) {
  const double width = slot.live.readings.number(Field::kPcieWidth).value_or(0);
  slot.remember(kBestPcieWidth, std::max(width, slot.recall(kBestPcieWidth).value_or(0)));
}

Verdict judge_pcie_link(const GpuView& gpu) {
  const auto width = gpu.readings.number(Field::kPcieWidth);
  const double best_width = gpu.slot.recall(kBestPcieWidth).value_or(0);
  if (!width) return Verdict::no_evidence();
  if (*width >= best_width) return Verdict::clear();
  // An idle GPU lowers its link's speed, and may narrow it too.
  if (is_idle(gpu.readings)) return Verdict::no_evidence();
  return Verdict::fault({
      .reason = "pcie_lanes_lost",
      .action = Action::kInspectHardware,
      .evidence = fmt::format("the link is x{}, and was x{}", *width, best_width),
      .evidence_fields = {Field::kPcieWidth},
      .debounce = true,
  });
}

void accept_width(Slot& slot, Moment /*now*/) { slot.remember(kBestPcieWidth, 0); }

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
